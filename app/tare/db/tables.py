"""Every table, found by importing each feature's models."""

from importlib import import_module
from pathlib import Path

from sqlalchemy import MetaData

from tare.db.base import Base


def all_tables() -> MetaData:
    for models in sorted(Path(__file__).parents[1].glob("*/models.py")):
        import_module(f"tare.{models.parent.name}.models")
    return Base.metadata
