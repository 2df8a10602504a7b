"""Getting each scan to the workers of a Dask cluster once."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any, TypeVar

from geoscale._extras import import_extra

Result = TypeVar("Result")

#: On a worker: the scans that it has fetched, by name.
_fetched: dict[str, Any] = {}
_fetching = Lock()


def is_dask_client(executor: object) -> bool:
    return hasattr(executor, "publish_dataset")


@contextmanager
def published(client: Any, scans: Sequence[Any]) -> Iterator[list[str]]:
    """Names under which the scheduler holds the scans, and so outlives any worker with them."""
    run = secrets.token_hex(8)
    names = [f"geoscale-{run}-{index}" for index in range(len(scans))]
    try:
        for name, each in zip(names, scans, strict=True):
            client.publish_dataset(each, name=name)
        yield names
    finally:
        for name in set(names) & set(client.list_datasets()):
            client.unpublish_dataset(name)
        client.run(_forget, names, on_error="ignore")


def call_with_named(
    function: Callable[..., Result], argument: Any, names: list[tuple[str, bool]]
) -> Result:
    """On a worker: a function of some published scans, each named with whether it is inside out."""
    with _fetching:
        for name in {name for name, _ in names} - set(_fetched):
            _fetched[name] = import_extra("distributed", "cluster").get_client().get_dataset(name)
    scans = [_fetched[name].inside_out if turned else _fetched[name] for name, turned in names]
    return function(argument, *scans)


def _forget(names: list[str]) -> None:
    for name in names:
        _fetched.pop(name, None)
