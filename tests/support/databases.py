"""Real databases: SQLite in a folder, and PostgreSQL from a server that the tests start."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.shared import require


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, *, durable=False):
        self.fsync = "on" if durable else "off"
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        self.pg_ctl = debian[-1] if debian else shutil.which("pg_ctl")
        require(self.pg_ctl, "PostgreSQL is not installed")
        # PostgreSQL refuses to run as root.
        self.owner = "postgres" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="tare-postgres-"))
        if self.owner:
            shutil.chown(self.folder, self.owner)
        self.port = free_port()
        self._control("initdb", "-o", "-U tare -A trust -E UTF8 --no-locale --no-sync")
        self.start()

    def _control(self, *arguments):
        command = [self.pg_ctl, "-D", self.folder, *arguments]
        subprocess.run(command, user=self.owner, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync={self.fsync}"
        self._control("start", "-w", "-l", self.folder / "log", "-o", options)

    def stop(self):
        self._control("stop", "-m", "fast")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, name):
        return f"postgresql://tare@127.0.0.1:{self.port}/{name}"

    def new_database(self, like="template1"):
        """`like` is the URL of a database to copy."""
        name = f"tare_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return self.url(name)

    def drop(self, url):
        """Files that have not yet reached the disk are far quicker to delete."""
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
