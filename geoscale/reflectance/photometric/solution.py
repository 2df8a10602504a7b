"""Solving every pixel: a grid of them from several starts, and the rest from that grid."""

import numpy as np

from geoscale._images import image_of, nearest_in, numbered
from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats, Integers, Progress
from geoscale.reflectance.photometric import pixels
from geoscale.reflectance.photometric.adjustment import Adjusted
from geoscale.reflectance.photometric.model import ALBEDO, NORMAL
from geoscale.reflectance.photometric.stack import Stack
from geoscale.surface.transforms import normalised

#: The grid has at most this many pixels, or this share of them all.
_MOST_SEARCHED = 50_000
#: That share.
_SEARCHED_SHARE = 1 / 24
#: A pixel is solved afresh if its cost is over this many times its grid pixel's, and a nat for each
#: photograph more.
_WORSE = 1.5
#: The share of well-lit pixels whose albedo one in shadow may not exceed.
_CEILING = 0.999


def solve_all(stack: Stack, fit: Adjusted, progress: Progress) -> tuple[Floats, Floats]:
    """Every pixel's state (n, 8), and its confidence (n,): its values' mean robust weight.

    A cast shadow can pass for a surface that is brighter and turned away. So pixels that are often
    dark have the albedo of the nearest that are not as a prior.
    """
    progress("solving the pixels")
    count = int(stack.mask.sum())
    grid, mask, step = stack.grid(max(_MOST_SEARCHED, int(_SEARCHED_SHARE * count)))
    states, costs, shadows = _searched(stack, fit, grid)
    usual = float(np.median(shadows))
    is_dark = shadows > usual
    lit = states[numbered(mask)[nearest_in(image_of(mask, ~is_dark))][mask]]
    states[is_dark], costs[is_dark] = _in_shadow(
        stack, fit, grid[is_dark], states[is_dark], lit[is_dark]
    )
    ceiling = np.quantile(states[~is_dark, ALBEDO].mean(axis=1), _CEILING)
    if step > 1:
        parents = numbered(mask)[nearest_in(mask)]
        coarse = states, costs, lit[:, ALBEDO]
        states, costs, is_dark = _refined(stack, fit, parents, step, *coarse, usual, progress)
    excess = np.maximum(states[is_dark, ALBEDO].mean(axis=1) / ceiling, 1)
    states[is_dark, ALBEDO] /= excess[:, None]
    return states.astype(np.float32, copy=False), np.exp(-costs / (2 * len(stack)))


def _searched(stack: Stack, fit: Adjusted, grid: Integers) -> tuple[Floats, Floats, Floats]:
    """The states and costs of some pixels, and how often each is in shadow."""
    states, costs, shadows = np.empty((len(grid), 8)), np.empty(len(grid)), np.empty(len(grid))
    for batch in stack.batches(len(grid)):
        model, seen = fit.problem(stack.at(grid[batch]))
        states[batch], costs[batch] = pixels.solved_from_scratch(model, seen, fit.noise)
        shadows[batch] = seen.in_shadow.sum(axis=1)
    return states, costs, shadows


def _in_shadow(
    stack: Stack, fit: Adjusted, dark: Integers, states: Floats, lit: Floats
) -> tuple[Floats, Floats]:
    """Solve again, with the states `lit` of well-lit pixels nearby."""
    flatter = lit.copy()
    flatter[:, NORMAL] = normalised(states[:, NORMAL] * (0.5, 0.5, 1))
    costs = np.empty(len(dark))
    for batch in stack.batches(len(dark)):
        starts = states[batch], lit[batch], flatter[batch]
        states[batch], costs[batch] = pixels.solved(
            *fit.problem(stack.at(dark[batch])), fit.noise, *starts, around=lit[batch, ALBEDO]
        )
    return states, costs


def _refined(
    stack: Stack,
    fit: Adjusted,
    parents: Integers,
    step: int,
    grid_states: Floats,
    grid_costs: Floats,
    lit_albedos: Floats,
    usual_shadows: float,
    progress: Progress,
) -> tuple[Floats, Floats, Booleans]:
    """All pixels' states and costs, and whether each is often in shadow.

    Each starts from the matte solution or from its parent, the nearest pixel of the grid.
    """
    everywhere = np.flatnonzero(stack.mask)
    states = np.empty((len(everywhere), 8), np.float32)
    costs = np.empty(len(everywhere))
    is_dark = np.empty(len(everywhere), bool)
    for batch in stack.batches(len(everywhere)):
        progress(f"solving the pixels: {batch.start / len(everywhere):.0%}")
        rows, cols = np.divmod(everywhere[batch], stack.mask.shape[1])
        rows = np.minimum((rows + step // 2) // step, parents.shape[0] - 1)
        cols = np.minimum((cols + step // 2) // step, parents.shape[1] - 1)
        parent = parents[rows, cols]
        model, seen = fit.problem(stack.at(everywhere[batch]))
        is_dark[batch] = seen.in_shadow.sum(axis=1) > usual_shadows
        around = lit_albedos[parent] * is_dark[batch, None]
        starts = pixels.matte_states(model, seen, 2), grid_states[parent]
        found, own = pixels.polished(model, seen, fit.noise, *starts, around=around)
        worse = np.flatnonzero(own > _WORSE * grid_costs[parent] + len(stack))
        again, anew = pixels.solved_from_scratch(
            model, rows_of(seen, worse), fit.noise, around[worse]
        )
        is_better = anew < own[worse]
        found[worse[is_better]] = again[is_better]
        own[worse[is_better]] = anew[is_better]
        states[batch], costs[batch] = found, own
    return states, costs, is_dark
