"""Getting bytes from files, and into them without ever leaving half a file."""

import gzip
import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from geoscale._types import AnyPath
from geoscale.errors import InputError

#: The most bytes in a file, after unpacking: a text file of the most points that a surface holds.
MOST_BYTES = 32 * 2**30
#: Scans shrink by less than 20 when gzipped, and a grid of nothing but holes by about 1000.
_MOST_EXPANSION = 200
#: What any gzipped file may unpack to, however small it is.
_ALWAYS_UNPACKED = 2**28


class NotAScanError(InputError):
    """A file is a photograph, a mask or other data, such as lie beside the scans in a folder."""


def suffix_of(path: Path) -> str:
    """The format's suffix in lower case, looking past `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    """The file's name without its format's suffix or `.gz`."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def read_bytes(path: Path) -> bytes:
    """The content of a file, unpacked if its name ends in `.gz`."""
    size = path.stat().st_size
    if size == 0:
        raise InputError("the file is empty")
    if size > MOST_BYTES:
        raise InputError(f"the file has {size:,} bytes; the limit is {MOST_BYTES:,}")
    check_memory(size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    limit = min(max(_MOST_EXPANSION * size, _ALWAYS_UNPACKED), MOST_BYTES)
    pieces, total = [], 0
    with blamed_on_format("gzip"), gzip.open(path) as stream:
        while total <= limit and (piece := stream.read(2**24)):
            pieces.append(piece)
            total += len(piece)
    if total > limit:
        raise InputError(f"the file unpacks to more than {limit:,} bytes; unpack it yourself")
    return b"".join(pieces)


def read_start(path: Path, size: int = 2**20) -> bytes:
    """Enough of a file for its header, so that one past a limit is refused without reading it."""
    opened = gzip.open if path.suffix.lower() == ".gz" else open
    with opened(path, "rb") as stream, blamed_on_format("gzip"):
        return bytes(stream.read(size))


def check_memory(size: int) -> None:
    """A system that overcommits grants more memory than it has, and then kills the process."""
    if hasattr(os, "sysconf") and size > os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"):
        raise InputError(f"it needs {size:,} bytes, which is more memory than this machine has")


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A path to the file's content, for a library that must open it itself."""
    if path.suffix.lower() != ".gz":
        yield path
        return
    with TemporaryDirectory() as folder:
        (Path(folder) / path.stem).write_bytes(read_bytes(path))
        yield Path(folder) / path.stem


def read_text(path: Path) -> str:
    """Bytes that are not UTF-8 are kept as surrogates, so that they can be written again."""
    return read_bytes(path).decode("utf-8-sig", errors="surrogateescape")


@contextmanager
def blamed_on_format(name: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn what a library raises on a damaged file into an `InputError`."""
    errors += ValueError, EOFError, OSError, zlib.error
    try:
        yield
    except (InputError, MemoryError):
        raise
    except errors as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"it is not valid {name}: {cause}") from error


@contextmanager
def naming(path: Path, *, os_errors: bool = True) -> Iterator[None]:
    """Make the errors that come from a file start with its name."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: there is not enough memory for it") from error
    except OSError as error:
        if not os_errors:
            raise
        raise InputError(f"{path}: {error.strerror or error}") from error


def draft_prefix(path: Path) -> str:
    """How the names of a file's unfinished versions start. It is short, however long the name."""
    return f".geoscale_{zlib.crc32(ascii(path.name.casefold()).encode()):08x}-"


@contextmanager
def drafting(path: AnyPath) -> Iterator[Path]:
    """The path of a new file, which takes the place of `path` only once it is complete."""
    final = Path(path).resolve()
    draft = final.with_name(f"{draft_prefix(final)}{secrets.token_hex(8)}.part")
    try:
        draft.touch(exist_ok=False)
        yield draft
        if final.exists():
            draft.chmod(final.stat().st_mode)
        draft.replace(final)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: AnyPath) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` only once it is complete."""
    with drafting(path) as draft, draft.open("wb") as stream:
        yield stream
