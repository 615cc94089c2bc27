"""Reference answers and other people's files, which live beside the project and may be absent."""

import json
import os
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[3] / "shared"


def require(present, reason):
    """Skip without a real part, except in CI, which must have them all."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared_path(relative):
    require(SHARED.is_dir(), "../shared is absent")
    return SHARED / relative


def expected(name):
    return json.loads(shared_path(f"reference/{name}/expected.json").read_text())
