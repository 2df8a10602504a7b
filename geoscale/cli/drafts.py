"""The hidden folder in which a run writes its results, until they are put in place together.

A run holds a lock in its folder, which the system takes back if the run is killed. So the next run
can tell a rival, which it gives way to, from remains, which it clears.
"""

import json
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from geoscale.cli import record
from geoscale.cli.console import at_end
from geoscale.errors import InputError
from geoscale.io.storage import draft_prefix

_LOCK = ".lock"
#: The folder of the old files, while files are swapped.
_ASIDE = ".aside"
#: The list of the new files' checksums, while files are swapped.
_JOURNAL = ".journal"


class Drafts:
    """Inside `running()`, the sole claim to a folder of results, or to the file `name` in it."""

    def __init__(self, folder: Path, name: str | None = None) -> None:
        prefix = ".geoscale-" if name is None else draft_prefix(folder / name)
        folder.mkdir(parents=True, exist_ok=True)
        self.path = Path(mkdtemp(prefix=prefix, dir=folder))
        self._lock = FileLock(self.path / _LOCK)
        at_end(self._discard)
        self._lock.acquire()
        # The names are those that `mkdtemp` makes.
        for other in folder.glob(prefix + "[a-z0-9_]" * 8):
            if other == self.path or other.is_symlink() or not other.is_dir():
                continue
            if _is_running(other):
                raise InputError(
                    f"another run is writing to {folder / (name or '')}; wait for it, or choose "
                    "another -o"
                )
            _undo_swap(other)
            shutil.rmtree(other, ignore_errors=True)
        for unfinished in folder.glob(f"{prefix}*.part"):
            unfinished.unlink(missing_ok=True)

    def swap(self, old: Collection[str], new: Collection[str]) -> None:
        """Move the old files out and the new ones in; and all back, if a move fails."""
        folder, aside = self.path.parent, self.path / _ASIDE
        checksums = {name: record.checksum(self.path / name) for name in new}
        (self.path / _JOURNAL).write_text(json.dumps(checksums))
        aside.mkdir()
        try:
            for name in filter(lambda name: (folder / name).exists(), old):
                if name in new:
                    shutil.copymode(folder / name, self.path / name)
                (folder / name).replace(aside / name)
            for name in new:
                (self.path / name).replace(folder / name)
        except BaseException:
            _undo_swap(self.path)
            raise
        (self.path / _JOURNAL).unlink()

    def _discard(self, error: BaseException | None) -> None:
        self._lock.release()
        shutil.rmtree(self.path, ignore_errors=True)
        if isinstance(error, OSError) and Path(error.filename or "").parent.name == self.path.name:
            error.filename = str(self.path.parent / Path(error.filename).name)


def _is_running(drafts: Path) -> bool:
    try:
        with suppress(FileNotFoundError), FileLock(drafts / _LOCK, blocking=False):
            pass
    except Timeout:
        return True
    return False


def _undo_swap(drafts: Path) -> None:
    """Put the old files back, if a swap was cut short. A file that was changed since stays."""
    folder, aside = drafts.parent, drafts / _ASIDE
    if not aside.is_dir() or not (drafts / _JOURNAL).exists():
        return
    checksums = json.loads((drafts / _JOURNAL).read_text())
    for path in list(folder.iterdir()):
        if not (drafts / path.name).exists() and record.is_ours(path, checksums):
            path.replace(drafts / path.name)
    for path in list(aside.iterdir()):
        if not (folder / path.name).exists():
            path.replace(folder / path.name)
