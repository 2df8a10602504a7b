"""Running batches of work here, on an executor or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from geoscale._threads import parallel_map
from geoscale.assembly.cluster import call_with_named, is_dask_client, published
from geoscale.assembly.journal import Journal
from geoscale.assembly.links import Job, Link, try_link
from geoscale.features.described import Features

Result = TypeVar("Result")

#: Tasks that are under way at once on an executor, which may hold a copy of the scans for each.
_IN_FLIGHT = 256


class Task(NamedTuple):
    argument: Any
    scans: list[Any]  #: some of the workers' scans, or of their features inside out


@dataclass(frozen=True, eq=False)
class Workers:
    """Results come in order, and do not depend on who works."""

    scans: Sequence[Any]
    executor: Any
    journal: Journal | None
    names: dict[Any, str] | None  #: of the scans on a Dask cluster

    def links(self, jobs: list[Job]) -> list[Link]:
        known = [None if self.journal is None else self.journal.recall(job) for job in jobs]
        rest = [job for job, link in zip(jobs, known, strict=True) if link is None]
        tasks = [Task(job, [self.scans[job.source], self.scans[job.target]]) for job in rest]
        if self.executor is None:
            new = parallel_map(lambda task: self._kept(task[0], try_link(task[0], *task[1])), tasks)
        else:
            new = list(map(self._kept, rest, self._elsewhere(try_link, tasks)))
        fresh = iter(new)
        return [link or next(fresh) for link in known]

    def each(self, function: Callable[..., Result], tasks: list[Task]) -> list[Result]:
        """`function(argument, *scans)` for work that is too light to send the scans along with."""
        if self.names is None:
            return parallel_map(lambda task: function(task.argument, *task.scans), tasks)
        return list(self._elsewhere(function, tasks))

    def _kept(self, job: Job, link: Link) -> Link:
        if self.journal is not None:
            self.journal.record(job, link)
        return link

    def _elsewhere(self, function: Callable[..., Result], tasks: list[Task]) -> Iterator[Result]:
        for start in range(0, len(tasks), _IN_FLIGHT):
            futures = [self._submit(function, task) for task in tasks[start : start + _IN_FLIGHT]]
            try:
                yield from (future.result() for future in futures)
            except BaseException:
                for future in futures:
                    future.cancel()
                raise

    def _submit(self, function: Callable[..., Any], task: Task) -> Any:
        if self.names is None:
            return self.executor.submit(function, task.argument, *task.scans)
        names = [self._name(scan, self.names) for scan in task.scans]
        return self.executor.submit(call_with_named, function, task.argument, names, pure=False)

    def _name(self, scan: Features, names: dict[Any, str]) -> tuple[str, bool]:
        if scan in names:
            return names[scan], False
        return next(name for each, name in names.items() if each.surface is scan.surface), True


@contextmanager
def workers(
    scans: Sequence[Any], executor: Any, journal: Journal | None = None
) -> Iterator[Workers]:
    with ExitStack() as stack:
        names = None
        if is_dask_client(executor):
            names = dict(zip(scans, stack.enter_context(published(executor, scans)), strict=True))
        yield Workers(scans, executor, journal, names)
