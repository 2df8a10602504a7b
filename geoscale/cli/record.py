"""Which files in a folder of results geoscale wrote, and may therefore replace or remove.

A run lists its files with their checksums under `written`, in its own JSON result or, if it has
none, in a hidden file.
"""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

#: The key under which a JSON file lists the files that a command wrote.
KEY = "written"
#: The file that holds that list where there is no other JSON file.
HIDDEN = ".geoscale.json"
#: A result of geoscale 0.1 lists no files. Its run wrote them within these seconds of it.
_SAME_RUN = 60


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def recorded(folder: Path, results: Collection[Path]) -> dict[str, str]:
    """The checksum by name of what earlier runs wrote, from the records among the `results`."""
    checksums: dict[str, str] = {}
    unlisted = []
    for path in [folder / HIDDEN, *(each for each in results if each.suffix == ".json")]:
        match _parsed(path):
            case {"written": dict(listed)}:
                checksums |= listed | {path.name: checksum(path)}
            case {"format": "geoscale poses" | "geoscale dsbrdf"}:
                pass
            case {"format": str(name)} if name.startswith("geoscale "):
                unlisted.append(path.stat().st_mtime)
    for path in [] if checksums else filter(Path.is_file, results):
        if any(abs(path.stat().st_mtime - time) <= _SAME_RUN for time in unlisted):
            checksums[path.name] = checksum(path)
    return checksums


def listed_in(path: Path) -> dict[str, str]:
    match _parsed(path):
        case {"written": dict(listed)}:
            return listed
    return {}


def is_ours(path: Path, checksums: dict[str, str]) -> bool:
    """Whether a file is as geoscale left it."""
    is_plain = path.is_file() and not path.is_symlink()
    return is_plain and path.name in checksums and checksum(path) == checksums[path.name]


def _parsed(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
