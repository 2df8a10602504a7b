"""From ModelNet10's training models to the files of weights."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from geoscale._tables import joined
from geoscale._types import Booleans, Integers
from geoscale.normals.learned import load_backbone
from geoscale.scene.shape.networks import KINDS, picture_tokens
from geoscale.training.things import losses
from geoscale.training.things.examples import (
    BoxExample,
    PictureExample,
    PlanExample,
    ShapeExample,
    box_examples,
    model_examples,
    plan_example,
    seen_rooms,
    shape_examples,
)
from geoscale.training.things.layers import TrainedLayers
from geoscale.training.things.models import Model, furniture_model, modelnet

_log = logging.getLogger(__name__)

#: The parts in which the examples of shapes are made.
_SHAPE_PARTS = 80
#: So many of those parts hold each model once.
_PER_PASS = 16
#: The made-up rooms of such a part.
_SHAPE_ROOMS = 100
#: A kind with a smaller share of the models is shown twice as often.
_RARE = 0.06
#: The parts in which the examples of plans and boxes are made.
_ROOM_PARTS = 256
#: The made-up rooms of such a part.
_ROOMS = 250
#: For each network: its steps, and the examples of one, which are a multiple of eight.
_SCHEDULES = {
    "space": (10_000, 64),
    "picture": (3000, 64),
    "sides": (7000, 1024),
    "votes": (10_000, 128),
}
#: The greatest learning rate.
_RATE = 4e-3
#: The decay of the hidden layers' weights.
_DECAY = 0.1
#: The steps between two lines of the log.
_LOGGED = 500


class Run(NamedTuple):
    modelnet: Path
    output: Path  #: a folder
    device: str = "cpu"
    share: float = 1.0  #: of the usual examples and steps
    batches: int = 1  #: the usual batches that one step takes


def train_shapes(run: Run) -> None:
    """Writes space.npz and picture.npz."""
    backbone = load_backbone(None)
    take = _examples(_shape_part, _SHAPE_PARTS, run).pop
    space = fitted("space", losses.shape_loss, take(ShapeExample), run)
    pictures = _as_tokens(take(PictureExample), backbone, run.device)
    fitted("picture", partial(losses.picture_loss, space), pictures, run)


def train_things(run: Run) -> None:
    """Writes sides.npz and votes.npz."""
    take = _examples(_room_part, _ROOM_PARTS, run).pop
    fitted("sides", losses.box_loss, take(BoxExample), run)
    fitted("votes", losses.plan_loss, take(PlanExample), run)


def fitted(name: str, loss: Callable[..., Any], examples: Any, run: Run) -> TrainedLayers:
    """By Muon for the hidden layers and AdamW for the rest, at a rate that rises and then falls."""
    torch.manual_seed(0)
    layers, columns = TrainedLayers(), [torch.from_numpy(each).to(run.device) for each in examples]
    steps = round(run.share * _SCHEDULES[name][0])
    size = run.batches * _SCHEDULES[name][1]
    _log.info("%s: %d examples", name, len(columns[0]))

    def next_loss() -> Any:
        rows = torch.randint(len(columns[0]), (size,), device=run.device)
        with torch.autocast(run.device, torch.bfloat16):
            return loss(layers, type(examples)(*(each[rows] for each in columns)))

    next_loss()  # makes the layers
    hidden = [layers.maps[each].get_parameter("weight") for each in layers.norms]
    others = [each for each in layers.parameters() if not any(each is own for own in hidden)]
    optimisers = [
        torch.optim.Muon(hidden, weight_decay=_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0.01),
    ]
    total = 0.0
    for step in range(1, steps + 1):
        value = next_loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
        for each in optimisers:
            each.param_groups[0]["lr"] = _RATE * min(step / 100, 1, 1.5 * (1 - (step - 1) / steps))
            each.step()
            each.zero_grad()
        total += value.detach()
        if step % _LOGGED == 0:
            _log.info("%s, step %d of %d: %.4f", name, step, steps, total / _LOGGED)
            total = 0.0
    run.output.mkdir(parents=True, exist_ok=True)
    layers.save(run.output / f"{name}.npz")
    return layers.eval().requires_grad_(False)


def _examples(part: Callable[[Path, int], Iterator[Any]], count: int, run: Run) -> dict[type, Any]:
    """A table of each type of example, made on all cores."""
    numbers = range(max(round(run.share * count), 1))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        parts = list(pool.map(partial(_tables, part, run.modelnet), numbers))
    return {kind: joined([each.pop(kind) for each in parts]) for kind in list(parts[0])}


def _tables(part: Callable[[Path, int], Iterator[Any]], path: Path, number: int) -> dict[type, Any]:
    with threadpool_limits(1):
        made = list(part(path, number))
    types = set(map(type, made))
    return {kind: table_of(each for each in made if type(each) is kind) for kind in types}


def table_of(examples: Iterable[Any]) -> Any:
    rows = list(examples)
    return type(rows[0])(*map(np.array, zip(*rows, strict=True)))


@cache
def _models(path: Path) -> tuple[Booleans, Integers, dict[str, list[Model]]]:
    voxels, kinds = modelnet(path, "train")
    models: dict[str, list[Model]] = {kind: [] for kind in KINDS}
    for number, kind in enumerate(kinds):
        if model := furniture_model(number, voxels[number], kind):
            models[KINDS[kind]].append(model)
    return voxels, kinds, models


def _shape_part(path: Path, part: int) -> Iterator[ShapeExample | PictureExample]:
    (voxels, kinds, models), random = _models(path), np.random.default_rng([part, 0])
    for number in range(part % _PER_PASS, len(kinds), _PER_PASS):
        for _ in range(1 + (np.mean(kinds == kinds[number]) < _RARE)):
            yield from model_examples(voxels[number], kinds[number], random)
    for seen in seen_rooms(models, _SHAPE_ROOMS, random):
        yield from shape_examples(seen, voxels, random)


def _room_part(path: Path, part: int) -> Iterator[PlanExample | BoxExample]:
    random = np.random.default_rng([part, 1])
    for seen in seen_rooms(_models(path)[2], _ROOMS, random):
        yield plan_example(seen, random)
        yield from box_examples(seen, random)


def _as_tokens(examples: PictureExample, backbone: Any, device: str) -> PictureExample:
    parts, backbone = [], backbone.to(device)
    with torch.device(device), torch.autocast(device, torch.bfloat16):
        for start in range(0, len(examples.picture), 64):
            pictures = torch.from_numpy(examples.picture[start : start + 64]).to(device)
            parts.append(picture_tokens(backbone, pictures).half().cpu().numpy())
    return examples._replace(picture=np.concatenate(parts))
