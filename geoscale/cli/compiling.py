"""The first run of a command, which compiles its kernels.

numba compiles on one core. So a second process compiles those that registration needs last, and
the command finds them on disk when it gets there. If that process fails, nothing is lost but time.
"""

import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
from numba.core import event

from geoscale._threads import thread_count

#: The seconds between two reports.
_PAUSE = 2.0


class FirstRun(event.Listener):
    """Reports on the compiler. Call `stop` at the end of the command."""

    def __init__(self, progress: Callable[[str], None], *, registers: bool) -> None:
        self._progress = progress
        self._wants_help = registers and thread_count() > 1
        self._helper: subprocess.Popen[bytes] | None = None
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
            self._helper = _started_helper()

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._count += 1
            gc.freeze()
            gc.enable()

    def stop(self) -> None:
        if self._helper is not None:
            self._helper.kill()
            self._helper.wait()


def _started_helper() -> "subprocess.Popen[bytes] | None":
    """It imports from where this process does, and not from the working folder."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command, nothing = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    try:
        return subprocess.Popen(
            command, env=variables, stdin=nothing, stdout=nothing, stderr=nothing
        )
    except OSError:
        return None


def compile_last_kernels() -> None:
    """Run them on a surface of one cell, which takes none of the earlier kernels to make.

    Each should be done before the command needs it. The last ones are small, so that little is
    lost if both processes compile them.
    """
    from geoscale._lanes import LANES
    from geoscale.alignment.contacts import contacts
    from geoscale.alignment.evidence.free_space import NO_FREE_SPACE
    from geoscale.alignment.evidence.shape import shape_of
    from geoscale.alignment.icp.step import icp
    from geoscale.features.planes import find_planes
    from geoscale.features.polar import BINS, PolarGrids
    from geoscale.features.search import search, spectra_of
    from geoscale.queries.nearest import Rings, SurfaceIndex, all_points, nearest_samples
    from geoscale.queries.voxels import Voxels
    from geoscale.surface.graph.samples import Samples

    point, first, poses = np.zeros((1, 3)), np.zeros(1, np.int32), np.eye(4)[None]
    cell = Samples(point, point, np.ones(1), np.zeros(2, np.int64), first[:0])
    voxels = Voxels((0.0, 0.0, 0.0), 1.0, np.array([[0, -1]], np.int32))
    rings = Rings(np.zeros((4, LANES), np.float32), np.zeros(4 * LANES, np.int32))
    index = SurfaceIndex(cell, 1.0, voxels, rings, first)
    nearest_samples(index, point, point)
    find_planes(cell, 1.0, 1.0, 1)
    icp(poses, all_points(cell), index, np.ones(1))
    contacts(poses, all_points(cell), index, NO_FREE_SPACE, 1.0)
    spectra = spectra_of(PolarGrids(point, np.eye(3)[None], np.zeros((1, BINS, 4), np.float32)))
    search(spectra, spectra, cell, each=1)
    shape_of(cell, np.arange(1), point, np.zeros((1, 6)), np.ones(1), False)


if __name__ == "__main__":
    gc.disable()
    compile_last_kernels()
