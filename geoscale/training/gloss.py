"""The prior of `reflectance.decompose`: networks for a picture's material and light colour."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from geoscale._extras import import_extra
from geoscale._tables import rows_of
from geoscale._types import Floats
from geoscale.reflectance.inverse.prior import Layers, Prior, color_inputs
from geoscale.reflectance.rendering.lights import Environment
from geoscale.reflectance.rendering.pictures import ball_normals
from geoscale.reflectance.rendering.studio import studio
from geoscale.reflectance.rendering.tables import albedos_of, by_entry
from geoscale.training.lights import made_up
from geoscale.training.pictures import LIGHTS, Examples, mixed

#: The most principal components of a material.
_COMPONENTS = 20
#: The examples of a step.
_BATCH = 512
#: The width of the hidden layers and the number of epochs, for the material's network.
_MATERIAL = 192, 10
#: The same for the colour's network.
_COLOR = 128, 30
#: Examples without any gloss are few, and each counts as this many.
_MATTE_WEIGHT = 4.0
#: Added to a table of albedo 1 before its logarithm is taken.
_FLOOR = 0.003


def train_prior(
    tables: Floats,
    examples: Examples,
    materials: Collection[int] = (),
    probes: Collection[int] = (),
) -> Prior:
    """Train without some materials and probes."""
    unseen = np.isin(examples.materials, list(materials)).any(axis=1)
    examples = rows_of(examples, ~unseen & ~np.isin(examples.probes, list(probes)))
    logs = _logs(np.delete(tables, list(materials), axis=0))
    mean = logs.mean(axis=0)
    _, sizes, directions = np.linalg.svd(logs - mean, full_matrices=False)
    components = (directions * sizes[:, None] / np.sqrt(len(logs)))[:_COMPONENTS]
    layers = _material_layers(tables, rows_of(examples, ~examples.repainted), mean, components)
    return Prior(mean, components, layers, _color_layers(examples))


def _material_layers(
    tables: Floats, examples: Examples, mean: Floats, components: Floats
) -> Layers:
    """On the error of a ball under three other lights."""
    torch = import_extra("torch", "normals")
    lights = (
        studio().resized(32),
        made_up(np.random.default_rng(LIGHTS)),
        Environment(studio().texels ** 0.4),
    )
    shading = torch.tensor(np.array([by_entry(ball_normals(13), light)[1] for light in lights]))
    targets = _logs(mixed(tables, examples.materials, examples.shares, examples.channels))
    wanted, origin, basis = (
        torch.tensor(each, dtype=torch.float32) for each in (targets, mean, components)
    )

    def look(log_tables: Any) -> Any:
        balls = log_tables.clamp(max=15).exp() @ shading.mT
        balls = (balls / balls.mean(dim=2, keepdim=True) + 0.01).log()
        return balls - balls.mean(dim=2, keepdim=True)

    looks = look(wanted)

    def loss(outputs: Any, batch: Any) -> Any:
        found = origin + outputs @ basis
        seen = (look(found) - looks[:, batch]).square().mean(dim=2).add(1e-4).sqrt().mean()
        return seen + 0.05 * (found - wanted[batch]).square().mean(dim=1).sqrt().mean()

    inputs = examples.statistics.reshape(len(targets), -1)
    return _trained(inputs, len(components), loss, *_MATERIAL)


def _color_layers(examples: Examples) -> Layers:
    """On whether the picture can tell the light's chroma, and if so on the distance to it."""
    torch = import_extra("torch", "normals")
    wanted, tells = (torch.tensor(each).float() for each in (examples.tints, examples.tells_tint))
    matte = torch.tensor(examples.repainted & ~examples.tells_tint).float()
    cross_entropy = torch.nn.functional.binary_cross_entropy_with_logits

    def loss(outputs: Any, batch: Any) -> Any:
        distances = (outputs[:, :2] - wanted[batch]).square().sum(dim=1).add(1e-4).sqrt()
        surprise = cross_entropy(
            outputs[:, 2], tells[batch], 1 + (_MATTE_WEIGHT - 1) * matte[batch]
        )
        return (distances * (tells + matte)[batch]).mean() + 0.1 * surprise

    return _trained(color_inputs(examples.statistics, examples.colors), 3, loss, *_COLOR)


def _trained(
    inputs: Floats, outputs: int, loss: Callable[[Any, Any], Any], hidden: int, epochs: int
) -> Layers:
    torch = import_extra("torch", "normals")
    centre = inputs.mean(axis=0)
    spread = inputs.std(axis=0) + 0.05
    x = torch.tensor((inputs - centre) / spread, dtype=torch.float32)
    nn = torch.nn
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Dropout(0.1 if outputs > 3 else 0.0),
        nn.Linear(x.shape[1], hidden),
        nn.ReLU(),
        nn.Linear(hidden, hidden),
        nn.ReLU(),
        nn.Linear(hidden, outputs),
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, epochs * (len(x) // _BATCH + 1))
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(_BATCH):
            optimiser.zero_grad()
            loss(network(x[batch]), batch).backward()
            optimiser.step()
            schedule.step()
    (first, bias), *rest = [
        (each.weight.detach().numpy().T, each.bias.detach().numpy()) for each in network[1::2]
    ]
    return [(first / spread[:, None], bias - (centre / spread) @ first), *rest]


def _logs(tables: Floats) -> Floats:
    """A row for each channel."""
    rows = tables.reshape(-1, tables.shape[-1])
    return np.log(rows / albedos_of(rows)[:, None] + _FLOOR)
