"""What every subcommand prints, and how it ends."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import typer

from geoscale.errors import InputError, MissingExtraError

#: The exit status where no answer is trusted.
NO_ANSWER = 1
#: The exit status for input that cannot be used.
BAD_INPUT = 2
#: The exit status where a part of the job failed.
FAILED = 3

_ending: ContextVar[ExitStack] = ContextVar("ending")


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that no name can act on a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def progress(step: str) -> None:
    print(
        f"{printable(step)} ...\n", end="", file=sys.stderr, flush=True
    )  # one write, from any thread


def report(summary: list[str], facts: Any, as_json: bool) -> None:
    print(json.dumps(facts, indent=2) if as_json else "\n".join(map(printable, summary)))


def at_end(callback: Callable[[BaseException | None], None]) -> None:
    """Have the running subcommand call back as it ends, with its error if it has one."""
    _ending.get().push(lambda _kind, error, _traceback: callback(error))


@contextmanager
def running(*, registers: bool = False) -> Iterator[None]:
    """Run a subcommand: say when kernels are compiled, and end bad input with one line.

    For one that `registers`, the first run compiles on two cores.
    """
    import numpy as np
    from numba.core import event

    from geoscale.cli.compiling import FirstRun

    # glibc gives freed memory back to the system, which has to clear it again page by page, until
    # the program has freed one large block. Doing so now saves a tenth of the time.
    np.empty(31 * 2**20, np.uint8)
    first_run = FirstRun(progress, registers=registers)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with event.install_listener("numba:compile", first_run), ExitStack() as ending:
            ending.callback(first_run.stop)
            _ending.set(ending)
            yield
    except (InputError, MissingExtraError, MemoryError, OSError) as error:
        message = str(error)
        if isinstance(error, MemoryError):
            message = "there is not enough memory; thin the scans, or shrink the pictures"
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print(f"error: {printable(message)}", file=sys.stderr)
        raise typer.Exit(BAD_INPUT) from error
