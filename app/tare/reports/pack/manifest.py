"""The list of a pack's files with their checksums, and the software that made them."""

import hashlib
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Literal, Self

from tare.domain.base import Frozen

MANIFEST, SNAPSHOT, RESULT = "manifest.json", "snapshot.json", "result.json"


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@cache
def software() -> dict[str, str]:
    libraries = (
        "NumPy",
        "SciPy",
        "pydantic",
        "Matplotlib",
        "Pillow",
        "fontTools",
        "XlsxWriter",
        "python-docx",
    )
    return {
        "Tare": version("tare-meta"),
        "Python": platform.python_version(),
        "System": f"{platform.system()} {platform.machine()}",
        **{name: version(name) for name in libraries},
    }


class Manifest(Frozen):
    format: Literal[1] = 1
    software: dict[str, str]
    sha256: dict[str, str]

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> Self:
        return cls(software=software(), sha256={name: checksum(data) for name, data in files.items()})
