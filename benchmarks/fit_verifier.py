"""Fits the verifier that ships, and one for each fold of `benchmarks.folds`.

    python -m benchmarks.fit_verifier DATA EXAMPLES

The examples take over an hour to collect, and are kept in the file EXAMPLES. Delete it after a
change to the measurements.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from scipy.optimize import minimize

from benchmarks.folds import FOLDER, FOLDS
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.verdict import verifier
from geoscale.alignment.verdict.verifier import Network

#: Whether more of each measurement may only raise the odds, may only lower them, or may do either.
SIGNS = (
    dict.fromkeys(["inliers", "informative", "off_three_planes", "off_all_planes"], 1)
    | dict.fromkeys(["stiffness", "blocking", "relief", "detail_agreement", "sensors"], 1)
    | dict.fromkeys(["brightness_matches", "hue_matches", "texture_agreement"], 1)
    | dict.fromkeys(["gap", "misfit", "loose", "hovering", "violations", "mutual_violations"], -1)
    | dict.fromkeys(["overrun", "missing", "sunk", "unknown_scale", "area_ratio"], -1)
    | dict.fromkeys(["alone", "filled", "edges", "closeness", "depth_relief", "normal_relief"], 1)
    | dict.fromkeys(["pierced", "outliers", "spill"], -1)
    | dict.fromkeys(["roughness", "viewpoints", "of_model", "plain", "whole", "coarseness"], 0)
    | {"pair_at_unknown_scale": 0}
)
#: What the second network sees, and the share of right poses that it may call contradicted.
_CONFLICTS = ["misfit", "loose", "hovering", "violations", "roughness", "whole", "alone", "pierced"]
_CONTRADICTED = 0.02
#: So many networks, each of so many hidden units, are fitted from different starts and averaged.
_NETWORKS, _UNITS, _ITERATIONS = 8, 12, 400
#: The penalties on the squares of the input weights, the output weights and the offsets.
_DECAYS = 3.0, 0.2, 0.03
#: A pair's loss is that of choosing among its hypotheses. Each also counts this much on its own.
_ALONE = 0.015
#: In a scene there are many more wrong hypotheses than right ones, and each counts this much.
_WRONG_IN_SCENE = 0.18
#: The weight of each kind of example, if not 1. Over a third of the pairs have no right pose, which
#: is far more than users bring, so they count for less. So do tunnels and corridors, which sliding
#: refuses. The few real depth cameras count for more, and so do look-alikes in sharp scans.
_WEIGHTS = (
    dict.fromkeys(["unrelated", "other rooms", "look-alikes"], 0.07)
    | dict.fromkeys(["mirrored field", "mirrored range images", "mirrored bare range images"], 0.15)
    | {"corridors": 0.2, "tunnels": 0.2, "gridded range images": 2.0, "real scenes": 6.0}
    | {"printed parts": 8.0, "printed scenes": 8.0, "stones": 4.0, "plain shapes": 4.0}
)
#: What is left of its weight for a pair of range images that share too little to have an answer.
_DISJOINT = 0.1
#: The same for registering a part with another's model: three in eight here, and rare in use.
_OTHER_PART = 0.15
_ON_MODELS = "parts", "parts from all round", "close-ups"
#: Beside the right pose of a whole model, a wrong one counts so much. Most are refuted on the
#: points where the two differ, which are too few to show in the measurements.
_UNREFUTED = 0.05


class Rows(NamedTuple):
    """One for each hypothesis, sorted by example."""

    values: Floats  #: (n, k) in the order of `SIGNS`
    right: Booleans
    examples: Integers
    weights: Floats


def collected(data: Path, path: Path) -> list[dict]:
    """The examples, one on each line of a file. An interrupted run goes on where it stopped."""
    from benchmarks.examples import tasks

    path.touch()
    done = len(path.read_text().splitlines())
    with path.open("a") as stream:
        for number, task in enumerate(tasks(data)):
            if number >= done:
                print(json.dumps(task()._asdict()), file=stream, flush=True)
    return list(map(json.loads, path.read_text().splitlines()))


def rows_of(examples: list[dict]) -> Rows:
    """Hypotheses that are neither right nor wrong, but near, are left out."""
    rows = []
    for number, example in enumerate(examples):
        weight = _WEIGHTS.get(example["kind"], 1.0)
        if weight >= 1 and "range images" in example["kind"] and min([9, *example["errors"]]) > 1:
            weight *= _DISJOINT
        if example["kind"] in _ON_MODELS and min([9, *example["errors"]]) > 3:
            weight *= _OTHER_PART
        for measurements, error in zip(example["measurements"], example["errors"], strict=True):
            if not 1 < error <= 3:
                rows.append(([measurements[name] for name in SIGNS], error <= 1, number, weight))
    return Rows(*map(np.array, zip(*rows, strict=True)))


class _Loss:
    """−log of the probability of the right answers, and its derivative by each log-odds."""

    def __init__(self, rows: Rows, alone: float) -> None:
        in_scene = rows.values[:, list(SIGNS).index("of_model")] > 0
        _, self.starts, self.groups = np.unique(
            rows.examples, return_index=True, return_inverse=True
        )
        self.right, self.has_answer = rows.right, np.logical_or.reduceat(rows.right, self.starts)
        is_whole = rows.values[:, list(SIGNS).index("whole")] > 0
        is_rival = is_whole & ~in_scene & ~rows.right & self.has_answer[self.groups]
        self.kept = np.where(is_rival, _UNREFUTED, 1)
        self.of_pairs = (rows.weights * ~in_scene)[self.starts]
        self.of_each = rows.weights * np.where(
            in_scene, np.where(rows.right, 1, _WRONG_IN_SCENE), alone
        )

    def __call__(self, log_odds: Floats) -> tuple[float, Floats]:
        odds, groups = self.kept * np.exp(log_odds), self.groups
        everything = 1 + np.add.reduceat(odds, self.starts)
        answers = np.add.reduceat(odds * self.right, self.starts) + ~self.has_answer
        loss = self.of_pairs @ np.log(everything / answers)
        loss += self.of_each @ (np.log1p(odds) - self.right * log_odds)
        slopes = (
            self.of_pairs[groups] * odds * (1 / everything[groups] - self.right / answers[groups])
        )
        return loss, slopes + self.of_each * (odds / (1 + odds) - self.right)


def _fit_one(inputs: Floats, signs: Integers, loss: _Loss, seed: int) -> list[Floats]:
    """The weights, offsets, outputs, direct weights and bias of one network."""
    count = len(signs)
    sizes = _UNITS * count, _UNITS, _UNITS, count, 1
    decays = np.repeat([_DECAYS[0], _DECAYS[2], _DECAYS[1], _DECAYS[0], 0], sizes)

    def split(parameters: Floats) -> list[Floats]:
        weights, *others = np.split(parameters, np.cumsum(sizes)[:-1])
        return [weights.reshape(_UNITS, count), *others]

    def objective(parameters: Floats) -> tuple[float, Floats]:
        weights, offsets, outputs, direct, bias = split(parameters.astype(np.float32))
        hidden = np.tanh(inputs @ weights.T + offsets)
        value, slopes = loss(
            (hidden @ outputs + inputs @ direct + bias).astype(float).clip(-60, 60)
        )
        slopes = slopes.astype(np.float32)
        back = (1 - hidden**2) * outputs * slopes[:, None]
        parts = (back.T @ inputs).ravel(), back.sum(axis=0), slopes @ hidden, slopes @ inputs
        gradient = np.r_[*parts, slopes.sum()]
        return value + decays @ parameters**2 / 2, gradient + decays * parameters

    random = np.random.default_rng(seed)
    weights = random.normal(0, 0.2, (_UNITS, count))
    weights = np.where(signs == 0, weights, np.abs(weights) * signs / 2)
    start = np.r_[weights.ravel(), random.normal(-1, 1, _UNITS), [0.5] * _UNITS, [0] * count, -3]
    every_sign = np.r_[np.tile(signs, _UNITS), [0] * _UNITS, [1] * _UNITS, signs, 0]
    bounds = np.c_[np.where(every_sign > 0, 0, -np.inf), np.where(every_sign < 0, 0, np.inf)]
    options = {"maxiter": _ITERATIONS}
    return split(
        minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    )


def fit(rows: Rows, names: list[str], alone: float, networks: int) -> Network:
    """The mean of several networks, which is one network with all their hidden units."""
    values = rows.values[:, [list(SIGNS).index(name) for name in names]]
    means, spreads = values.mean(axis=0), values.std(axis=0)
    inputs, signs = (
        ((values - means) / spreads).astype(np.float32),
        np.array([SIGNS[n] for n in names]),
    )
    fits = [_fit_one(inputs, signs, _Loss(rows, alone), seed) for seed in range(networks)]
    weights, offsets, outputs, direct, bias = zip(*fits, strict=True)
    stacked = np.vstack(weights), np.concatenate(offsets), np.concatenate(outputs) / networks
    return Network(names, means, spreads, *stacked, np.mean(direct, axis=0), float(np.mean(bias)))


def fit_agreement(rows: Rows) -> Network:
    """On pairs, with its bias set so that nearly all right poses count as agreeing."""
    pairs = Rows(*(each[rows.values[:, list(SIGNS).index("of_model")] == 0] for each in rows))
    network = fit(pairs, _CONFLICTS, 1.0, 1)
    right = pairs.values[pairs.right][:, [list(SIGNS).index(name) for name in _CONFLICTS]]
    return network._replace(bias=network.bias - float(np.quantile(network(right), _CONTRADICTED)))


def write(examples: list[dict], path: Path) -> None:
    rows = rows_of(examples)
    networks = verifier.Verifier(fit(rows, list(SIGNS), _ALONE, _NETWORKS), fit_agreement(rows))
    entries = {
        name: {
            field: value if field == "names" else np.round(value, 4).tolist()
            for field, value in network._asdict().items()
        }
        for name, network in networks._asdict().items()
    }
    path.write_text(json.dumps(entries) + "\n")


def main(data: Path, examples: Path) -> None:
    everything = collected(data, examples)
    write(everything, Path(verifier.__file__).with_name("data") / "verifier.json")
    FOLDER.mkdir(exist_ok=True)
    for name, sites in FOLDS.items():
        write(
            [each for each in everything if not sites & set(each["sites"])], FOLDER / f"{name}.json"
        )


if __name__ == "__main__":
    typer.run(main)
