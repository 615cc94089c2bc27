"""Brings a database up to this release's schema, at start-up."""

import sqlite3
from contextlib import closing

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from tare.db.base import now
from tare.db.engine import Database
from tare.errors import InputError
from tare.resources import shipped_folder

_ADVISORY_LOCK = 0x74617265


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(shipped_folder("migrations")).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    with database.writer.connect() as connection:
        if not database.is_sqlite:
            with connection.begin():
                connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
                _upgrade(database, connection)
            return
        # Rebuilding a table with foreign keys on would delete its children through their cascades.
        driver = connection.connection.driver_connection
        assert driver is not None
        driver.execute("PRAGMA foreign_keys=OFF")
        try:
            with connection.begin():
                if _upgrade(database, connection) and driver.execute("PRAGMA foreign_key_check").fetchone():
                    raise RuntimeError("The migration broke a reference, so it was undone.")
        finally:
            driver.execute("PRAGMA foreign_keys=ON")


def _upgrade(database: Database, connection: Connection) -> bool:
    config = alembic_config(connection)
    scripts = ScriptDirectory.from_config(config)
    current = MigrationContext.configure(connection).get_current_revision()
    if current == scripts.get_current_head():
        return False
    if current and current not in {script.revision for script in scripts.walk_revisions()}:
        raise InputError("A newer release of Tare wrote this database. Upgrade Tare to open it.")
    if current and database.is_sqlite:
        _keep_copy(database, current)
    command.upgrade(config, "head")
    return True


def _keep_copy(database: Database, revision: str) -> None:
    copy = database.settings.data_folder() / f"before-upgrade-{revision}-{now():%Y%m%d%H%M%S}.sqlite"
    with closing(sqlite3.connect(str(database.url.database))) as source, closing(sqlite3.connect(copy)) as to:
        source.backup(to)
