"""The first run of a command, which compiles its kernels.

numba compiles on one core. So while the command compiles its search for poses, a second process
refines a small scan, and the command finds the kernels of queries, ICP and the verdict on disk when
it gets there. If that process fails, the command says so and compiles them itself.
"""

import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
from numba.core import event

import geoscale as gs
from geoscale._threads import thread_count

#: The seconds between two reports.
_PAUSE = 2.0


class FirstRun(event.Listener):
    """Reports on the compiler. Call `stop` at the end of the command."""

    def __init__(self, progress: Callable[[str], None], *, registers: bool) -> None:
        self._progress = progress
        self._wants_help = registers and thread_count() > 1
        self._helper: subprocess.Popen[str] | None = None
        self._reported = -np.inf
        self._depth = 0
        self._count = 0

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth > 1:
            return
        # Looking for the compiler's garbage would take a tenth of its time, so we leave that be.
        gc.disable()
        if time.monotonic() > self._reported + _PAUSE:
            self._reported = time.monotonic()
            done = f": {self._count} done" if self._count else ", which only the first run does"
            self._progress(f"compiling kernels{done}")
        if self._wants_help:
            self._wants_help = False
            try:
                self._helper = _started_helper()
            except OSError as error:
                self._progress(f"compiling on one core, since no second process starts ({error})")

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._count += 1
            gc.freeze()
            gc.enable()

    def stop(self) -> None:
        if self._helper is None:
            return
        has_failed = bool(self._helper.poll())
        self._helper.kill()
        errors = self._helper.communicate()[1].strip()
        if has_failed:
            cause = errors.rpartition("\n")[2] or f"status {self._helper.returncode}"
            self._progress(f"compiled on one core, since the second process failed ({cause})")


def _started_helper() -> "subprocess.Popen[str]":
    """It imports from where this process does, and not from the working folder."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
    )


def compile_refinement() -> None:
    """Refine a small bumpy range image against itself.

    The command compiles the kernels that make its cells, so we start with those that need none.
    """
    from geoscale.features.planes import find_planes
    from geoscale.queries.nearest import index_of
    from geoscale.surface.graph.samples import Cells, Samples

    own, ring = np.arange(3, dtype=np.int32), np.array([1, 2, 0], np.int32)
    triangle = Samples(np.eye(3), np.full((3, 3), 3**-0.5), np.ones(3), np.arange(4), ring)
    index_of(Cells(triangle, own, 1.0, own))
    find_planes(triangle, 0.1, 0.5, 1)
    y, x = np.indices((64, 64)) / 64
    depth = 2 + 0.1 * np.sin(9 * x * x + 4 * y) * np.cos(11 * y * y - 3 * x)
    scan = gs.Surface.from_depth(depth, [[128, 0, 32], [0, 128, 32], [0, 0, 1]])
    gs.refine(scan, scan, np.eye(4))


if __name__ == "__main__":
    gc.disable()
    compile_refinement()
