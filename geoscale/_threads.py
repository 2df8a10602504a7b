"""Spreading work over the cores.

Kernels release the GIL and run on our own threads, because numba's `parallel=True` aborts under
fork or when called from two threads. A `ThreadPoolExecutor` would leave a core idle whenever a
caller waits for a task that has work of its own to hand out.

Waking a thread takes 30 to 70 µs in a virtual machine, and so does each hand-over of the GIL, which
NumPy offers at nearly every call. So a task should spend half a millisecond or more in kernels.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

#: The most pieces for each thread. With several, a thread that starts late still gets some.
_PIECES = 3


def thread_count() -> int:
    """The cores that this process may use, unless `NUMBA_NUM_THREADS` says otherwise."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to the items on all cores, and return the results in order.

    The caller works on the items too, so calls may nest. If any fail, the first one's error is
    raised, as it would be on one thread.
    """
    items = list(items)
    if thread_count() == 1 or len(items) < 2:
        return [function(item) for item in items]
    return _team.run(_Job(function, items))


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """Call some functions at once, and return their results."""
    return parallel_map(lambda task: task(), tasks)


def spread(function: Callable[..., None], count: int, *arguments: Any, grain: int) -> None:
    """Run `function(start, stop, *arguments)` over pieces of `range(count)` on all cores.

    Each index must be worked out on its own, so that the pieces do not affect the result. `grain`
    is the fewest indices worth handing to another thread.
    """
    threads = thread_count()
    pieces = min(count // grain, _PIECES * threads)
    if pieces < 2 or threads == 1:
        return function(0, count, *arguments)
    pieces -= pieces % threads if pieces > threads else 0
    bounds = [count * piece // pieces for piece in range(pieces + 1)]
    parallel_map(lambda piece: function(*bounds[piece : piece + 2], *arguments), range(pieces))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread until the last such block, on any thread, has ended.

    After each product its own threads spin for a tenth of a second, on the cores that ours need.
    """
    with _team.lock:
        _team.blas_limits.append(None if _team.blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _team.lock:
            if first := _team.blas_limits.pop():
                first.restore_original_limits()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it loads a second BLAS)

    return ThreadpoolController().select(user_api="blas")


class _Job:
    _numbers = count()

    def __init__(self, function: Callable[[Any], Any], items: list[Any]) -> None:
        self.number = next(self._numbers)
        self.function = function
        self.items = items
        self.results: list[Any] = [None] * len(items)
        self.errors: dict[int, BaseException] = {}
        self.started = 0
        self.running = 0
        self.alarm = _alarm()  #: its caller's

    @property
    def is_open(self) -> bool:
        """Whether it has items to start. It has none after an error."""
        return self.started < len(self.items) and not self.errors


def _alarm() -> threading.Lock:
    """A thread sleeps by acquiring this, until another releases it."""
    alarm = threading.Lock()
    alarm.acquire()
    return alarm


class _Team:
    """The workers, and the jobs that have items left."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        #: An entry for each `serial_blas` block. The first can restore what was set before.
        self.blas_limits: list[Any] = []
        self._jobs: list[_Job] = []
        self._sleeping: list[threading.Lock] = []
        self._workers = 0

    def run(self, job: _Job) -> list[Any]:
        with self.lock:
            self._jobs.append(job)
            for _ in range(min(len(job.items), thread_count()) - 1):
                self._rouse()
        try:
            while self._work(job.alarm, job):
                pass
        except BaseException as interruption:  # such as Ctrl-C, while this thread slept
            job.errors[-1] = interruption
            with self.lock:
                self._sleeping = [each for each in self._sleeping if each is not job.alarm]
        if job.errors:
            raise job.errors[min(job.errors)]
        return job.results

    def _rouse(self) -> None:
        if self._sleeping:
            self._sleeping.pop().release()
        elif self._workers < thread_count() - 1:
            self._workers += 1
            threading.Thread(target=self._serve, name="geoscale", daemon=True).start()

    def _serve(self) -> None:
        alarm = _alarm()
        while True:
            self._work(alarm, None)

    def _work(self, alarm: threading.Lock, own: _Job | None) -> bool:
        """Do one item, or sleep until there may be one. False once the caller's own job is done.

        A caller whose items are all started helps with later jobs, which they may be waiting for.
        """
        with self.lock:
            self._jobs = [each for each in self._jobs if each.is_open]
            if own and not own.is_open and not own.running:
                return False
            jobs = (each for each in self._jobs if own is None or each.number >= own.number)
            if job := own if own and own.is_open else next(jobs, None):
                index = job.started
                job.started += 1
                job.running += 1
            else:
                self._sleeping.append(alarm)
        if job is None:
            return alarm.acquire()
        try:
            job.results[index] = job.function(job.items[index])
        except BaseException as error:
            job.errors[index] = error
        with self.lock:
            job.running -= 1
            if not job.running and job.alarm in self._sleeping:
                self._sleeping.remove(job.alarm)
                job.alarm.release()
        return True


_team = _Team()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_team.__init__)  # type: ignore[misc]
