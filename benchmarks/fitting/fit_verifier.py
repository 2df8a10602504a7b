"""Fits the verifier and the comparator that ship, and those of each fold of `folds.py`.

    python -m benchmarks.fitting.fit_verifier DATA EXAMPLES --workers 2

Nothing that was fitted before plays any part. A rule of thumb guides the searches of a sample of
the examples, and the verifier that is fitted to those guides the searches of all.

The examples are kept in the file EXAMPLES, and an interrupted run goes on where it stopped. Delete
it after a change to the search or to the measurements.
"""

import json
import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import typer

from benchmarks.fitting.example import Task
from benchmarks.fitting.folds import FOLDER, FOLDS, judged_by
from benchmarks.fitting.verifiers import FIRST, fit_verifier
from geoscale.alignment.verdict import verifier
from geoscale.alignment.verdict.verifier import Network, Verifier

#: The sample is one in so many of the examples.
_SAMPLED = 13
#: Tasks in a row share scans and models, so a process takes so many at once.
_AT_ONCE = 8
#: After so many turns a process is replaced, since what it keeps would grow to 8 GB.
_TURNS = 20


@cache
def _tasks(data: Path) -> list[Task]:
    from benchmarks.fitting import frames, pairs, parts, plans

    return [*pairs.tasks(data), *parts.tasks(data), *plans.tasks(data), *frames.tasks(data)]


def _line(data: Path, guide: Verifier, number: int) -> str:
    with judged_by(guide):
        example = _tasks(data)[number]()
    return json.dumps(example._asdict() | {"duels": [each._asdict() for each in example.duels]})


def _mapped(function: Callable, items: Iterable, workers: int, at_once: int = 1) -> Iterator:
    with multiprocessing.Pool(workers, maxtasksperchild=_TURNS) as pool:
        yield from pool.imap(function, items, at_once)


def collected(data: Path, path: Path, workers: int) -> list[dict]:
    """The file has the sample's examples first, and then all, one on each line."""
    path.touch()
    numbers = range(len(_tasks(data)))
    sample = numbers[::_SAMPLED]

    def extend(numbers: range, guide: Verifier, start: int) -> list[dict]:
        left = numbers[len(path.read_text().splitlines()) - start :]
        with path.open("a") as stream:
            for line in _mapped(partial(_line, data, guide), left, workers, _AT_ONCE):
                print(line, file=stream, flush=True)
        return list(map(json.loads, path.read_text().splitlines()[start : start + len(numbers)]))

    return extend(numbers, fit_verifier(extend(sample, FIRST, 0), networks=2), len(sample))


def _entry(network: Network) -> dict:
    return {
        field: value if field == "names" else np.round(value, 4).tolist()
        for field, value in network._asdict().items()
    }


def write(fitted: Verifier, path: Path) -> None:
    entries = fitted._asdict() | {
        "scans": list(map(_entry, fitted.scans)),
        "models": list(map(_entry, fitted.models)),
        "plans": list(map(_entry, fitted.plans)),
        "frames": _entry(fitted.frames),
        "comparator": _entry(fitted.comparator),
    }
    path.write_text(json.dumps(entries) + "\n")


def main(data: Path, examples: Path, workers: int = 1) -> None:
    everything = collected(data, examples, workers)
    left_out = {verifier.FILE: set()} | {
        FOLDER / f"{name}.json": each for name, each in FOLDS.items()
    }
    kept = (
        [each for each in everything if not sites & set(each["sites"])]
        for sites in left_out.values()
    )
    for path, fitted in zip(left_out, _mapped(fit_verifier, kept, workers), strict=True):
        write(fitted, path)


if __name__ == "__main__":
    typer.run(main)
