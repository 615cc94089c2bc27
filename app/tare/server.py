"""Serves the web app, with a worker process beside it."""

import logging
import os
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import uvicorn
from fastapi import FastAPI

from tare.errors import InputError
from tare.settings import Settings

_SECRETS_IN_PATHS = re.compile(r"(?<=/join/).+|(?<=/welcome/).+|(?<=\?).+")


def listen(settings: Settings) -> socket.socket:
    """Takes the port before any link is printed. Port 0 becomes whichever port is free."""
    try:
        listener = socket.create_server((settings.host, settings.port), backlog=1024)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. "
            "Choose another with --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    settings.port = listener.getsockname()[1]
    return listener


def serve(app: FastAPI, listener: socket.socket, *, with_worker: bool = True) -> None:
    config = uvicorn.Config(app, server_header=False, timeout_graceful_shutdown=5, timeout_keep_alive=30)
    logging.getLogger("uvicorn.error").setLevel(logging.WARNING)
    logging.getLogger("uvicorn.access").addFilter(_failures_without_secrets)
    with _supervised_worker(app.state.settings) if with_worker else nullcontext():
        uvicorn.Server(config).run([listener])


def _failures_without_secrets(record: logging.LogRecord) -> bool:
    assert isinstance(record.args, tuple)
    client, method, path, version, status = record.args
    record.args = (client, method, _SECRETS_IN_PATHS.sub("…", str(path)), version, status)
    return int(str(status)) >= 400


@contextmanager
def _supervised_worker(settings: Settings) -> Iterator[None]:
    command = [sys.executable, "-m", "tare", "worker", "--parent", str(os.getpid())]
    # The demo's settings differ from the environment's, and its worker must follow them.
    environment = os.environ | {
        "TARE_DATA": str(settings.data),
        "TARE_DATABASE_URL": settings.database_url or "",
    }
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            with subprocess.Popen(command, env=environment) as worker:
                while worker.poll() is None and not stopping.wait(0.2):
                    pass
                worker.terminate()
            stopping.wait(1)

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()
