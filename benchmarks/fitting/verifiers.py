"""From examples to a `Verifier`: the signs, the weights and the losses."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from benchmarks.fitting.networks import fit, linear
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.verdict.chance import LEVELS, USUAL_LEVEL, decoy_place
from geoscale.alignment.verdict.comparator import CONTRASTS
from geoscale.alignment.verdict.verifier import TRUSTED_LOG_ODDS, Network, Networks, Verifier


def _signs(rising: str, falling: str, either: str) -> dict[str, int]:
    groups = zip((rising, falling, either), (1, -1, 0), strict=True)
    return {name: sign for names, sign in groups for name in names.split()}


_SURFACES = _signs(
    """inliers informative off_three_planes off_all_planes stiffness second_stiffness
    third_stiffness firmness blocking relief fine_detail middling_detail coarse_detail
    detail_agreement shared_borders border_agreement""",
    """gap misfit strain loose hovering crossing violations inner_violations mutual_violations
    unknown_scale""",
    "viewpoints",
)
SCANS = _SURFACES | _signs(
    "sensors shared_planes brightness_matches hue_matches texture_agreement",
    "area_ratio beyond_planes skew",
    "extent roughness smooth_error",
)
#: Few real cameras have shown known models. Given the roughness of a scan, this network learns each
#: camera's own level, and then trusts more false poses from a camera that was left out.
MODELS = _SURFACES | _signs(
    "sensors alone filled edges closeness depth_relief normal_relief",
    "overrun missing sunk pierced outliers spill",
    "of_model plain coarseness pair_at_unknown_scale",
)
PLANS = _signs(
    "wall_area wall_share walls glimpsed_walls past_two_walls across floor_share width",
    """behind overbuilt through_openings lacking bounds_in_front unmapped askew gap plan_walls
    leaning""",
    "sensors",
)
FRAMES = _signs(
    """pixels alone bumps outline_seen steps closure size_firmness touches rests photo_closure
    photo_inner paint""",
    """gap beyond pierced goes_on_flat worst_spill edge_bias edge_scatter growth strain warp_gain
    sunk photo_lacking photo_worst photo_shift sharp_misplaced sharp_warp_gain sharp_pierced
    sharp_stray""",
    "hidden photographed sharpness",
)
#: What the networks that tell a contradiction see.
_SCAN_CONFLICTS = "misfit loose hovering violations roughness"
_MODEL_CONFLICTS = "misfit loose hovering violations coarseness alone pierced"
_PLAN_CONFLICTS = "wall_share behind overbuilt lacking askew"
#: The share of right poses that they may call contradicted.
_CONTRADICTED = 0.02

#: The first verifier, with which the examples for the second are collected. It need only put good
#: poses before bad ones.
FIRST = Verifier(
    *[Networks(*[linear({"informative": 2, "detail_agreement": 2, "violations": -1}, -22)] * 2)]
    * 2,
    Networks(*[linear({"wall_share": 2, "behind": -1, "lacking": -1}, -6)] * 2),
    linear({"closure": 5, "pierced": -1, "goes_on_flat": -1}, -9),
    linear(dict(zip(CONTRASTS, (0, 1), strict=True)), 0),
    0.0,
)

#: So many networks, each of so many hidden units, are fitted from different starts and averaged.
_NETWORKS, _UNITS = 6, 12
#: With less than so many times the usual decay, the network of scans or of plans learns each
#: site's own level. With that much, the network of models refuses a scan that serves as one.
_DECAY = 2.0
#: The comparator has few weights and many clear examples, so it needs only this share of the decay.
_COMPARATOR_DECAY = 0.1
#: The weight of each kind's duels, if not that of its examples. A plan has many, all much alike.
#: Only a flange's are decided by a few dozen cells.
_DUEL_WEIGHTS = {"flats": 0.3, "real plans": 0.3, "flanges with an extra hole": 8.0}
#: The slope on the decoys' level. The held-out loss is least near this.
_PER_DECOY_LEVEL = 0.4
#: A pair's loss is that of choosing among its hypotheses. Each also counts this much on its own,
#: so that a wrong pose has low odds even where the right one is not found.
_ALONE = 0.03
#: The same for a model, whose rivals are often refuted, so that each must stand alone.
_ALONE_ON_MODELS = 0.2
#: The share of answers that may be false, or right by luck, and that no pose can explain.
_MISLABELLED = 0.002
#: In a scene there are many more wrong hypotheses than right ones, and each counts this much.
_WRONG_IN_SCENE = 0.4
#: The weight of each kind of example, if not 1. Unrelated scans are far more common here than in
#: use, so they count for less. So do mirrored and stretched scans, which decoys refuse, and
#: tunnels and corridors, which sliding refuses, and refurnished rooms, whose turns tie.
#: The few real depth cameras count for more, and so do look-alikes and other rooms' plans.
_WEIGHTS = (
    dict.fromkeys(["mirrored field", "mirrored range images", "mirrored bare range images"], 0.1)
    | {"stretched range images": 0.5}
    | {"unrelated": 0.3, "corridors": 0.2, "tunnels": 0.3, "gridded range images": 2.0}
    | {"printed parts": 4.0, "printed scenes": 4.0, "real scenes": 3.0, "known objects": 2.0}
    | {"cut-out things": 3.0, "other cut-out things": 1.5, "virtual tables": 2.0}
    | {"store rooms": 2.0, "other store rooms": 0.3, "other stations": 0.4}
    | {"look-alikes": 2.0, "stones": 4.0, "plain shapes": 8.0}
    | {"other flats": 2.0, "other real plans": 2.0}
)
#: Their wrong poses fit as well as the right one, so only the comparator learns from them.
_REPEATING = {
    "flanges with an extra hole",
    "near symmetries",
    "repeats",
    "pictures on wallpaper",
    "repeating wallpaper",
}
#: What is left of its weight for a pair of range images that share too little to have an answer.
_DISJOINT = 0.3
#: The same for registering a part with another's model: three in eight here, and rare in use.
_OTHER_PART = 0.15
_ON_MODELS = "parts", "parts from all round", "close-ups"
#: Beside the right pose of a whole model, a wrong one counts so much. Most are refuted on the
#: points where the two differ, which are too few to show in the measurements.
_UNREFUTED = 0.1
#: The same holds for a whole room, whose walls fit after a half turn too, or in its twin.
_WHOLE_ROOMS = "stations", "store rooms", "flats"
#: For each kind of frame, the weights of a wrong pose and of all the right ones of one thing. A
#: thing has many wrong poses, of which only the best could be reported. Under these weights the
#: reported poses of a camera that is left out are right about as often as their confidence says.
_IN_FRAMES = {
    "real frames": (1.0, 11.0),
    "other real frames": (0.5, 0.0),
    "virtual frames": (0.3, 0.9),
    "framed bins": (0.3, 0.9),
    "framed stones": (0.3, 0.9),
    "plain frames": (6.0, 12.0),
}
_FRAMES_DECAY = 0.3


class Rows(NamedTuple):
    """One for each hypothesis, sorted by example."""

    values: Floats  #: (n, k)
    right: Booleans
    examples: Integers
    weights: Floats
    shares: Floats  #: of its odds that count against the right pose
    in_scene: Booleans
    is_searched: Booleans


def _weight(example: dict) -> float:
    kind, least = example["kind"], min(example["errors"])
    weight = _WEIGHTS.get(kind, 1.0)
    if kind.split()[0] in ("gridded", "bare", "resized") and "range" in kind and least > 1:
        return weight * _DISJOINT
    return weight * (_OTHER_PART if kind in _ON_MODELS and least > 3 else 1.0)


def _kind_of(measurements: dict[str, float]) -> str:
    """The field of `Verifier` that judges them."""
    if "photographed" in measurements:
        return "frames"
    return {None: "plans", 0: "scans", 1: "models"}[measurements.get("whole")]


def rows_of(examples: list[dict], kind: str, signs: dict[str, int]) -> Rows:
    """Hypotheses that are neither right nor wrong, but near, are left out."""
    rows = []
    for number, example in enumerate(examples):
        found, errors = example["measurements"], example["errors"]
        if not found or example["kind"] in _REPEATING:
            continue
        weight, searched = _weight(example), example["searched"] or [False] * len(found)
        for own, error, is_searched in zip(found, errors, searched, strict=True):
            in_scene = own.get("of_model", 0) > 0
            is_whole = own.get("whole") or example["kind"] in _WHOLE_ROOMS
            is_rival = is_whole and not in_scene and error > 1 >= min(errors)
            if _kind_of(own) == kind and not 1 < error <= 3:
                values, share = [own[name] for name in signs], _UNREFUTED if is_rival else 1.0
                rows.append((values, error <= 1, number, weight, share, in_scene, is_searched))
    return Rows(*map(np.array, zip(*rows, strict=True)))


class ChoiceLoss:
    """−log of the confidence in the right answers, as `decide` has it before any comparison."""

    def __init__(self, rows: Rows, alone: float, slope: float) -> None:
        _, self.starts, self.groups = np.unique(
            rows.examples, return_index=True, return_inverse=True
        )
        self.rows, self.has_answer = rows, np.logical_or.reduceat(rows.right, self.starts)
        self.of_pairs = (rows.weights * ~rows.in_scene)[self.starts]
        in_scenes = np.where(rows.right, 1, _WRONG_IN_SCENE)
        self.of_each = rows.weights * np.where(rows.in_scene, in_scenes, alone)
        counts = np.bincount(self.groups, rows.is_searched).astype(int)
        places = [decoy_place(count) for count in counts]
        self.slopes = np.array([0.0 if place is None else slope for place in places])
        self.searched = np.flatnonzero(rows.is_searched)
        self.places = (np.cumsum(counts) - counts + [each or 0 for each in places]).clip(
            max=len(self.searched) - 1
        )

    def chances(self, log_odds: Floats) -> tuple[Floats, Integers]:
        """`chance_among` for each example, and the row that gives its level."""
        if not len(self.searched):
            return self.slopes, self.starts
        order = np.argsort(1000.0 * self.groups[self.searched] - log_odds[self.searched])
        decoys = self.searched[order[self.places]]
        return self.slopes * (log_odds[decoys].clip(*LEVELS) - USUAL_LEVEL), decoys

    def __call__(self, log_odds: Floats) -> tuple[float, Floats]:
        (chances, decoys), groups, right = self.chances(log_odds), self.groups, self.rows.right
        alone = self.rows.shares * np.exp(log_odds)
        odds = alone * np.exp(-chances)[groups]
        everything = 1 + np.add.reduceat(odds, self.starts)
        answers = np.add.reduceat(odds * right, self.starts) + ~self.has_answer
        likelihoods = answers / everything + _MISLABELLED
        loss = self.of_each @ (np.log1p(alone) - right * log_odds)
        weights = self.of_pairs * (1 - _MISLABELLED / likelihoods)
        slopes = weights[groups] * odds * (1 / everything[groups] - right / answers[groups])
        is_inside = log_odds[decoys] == log_odds[decoys].clip(*LEVELS)
        np.add.at(slopes, decoys, -self.slopes * is_inside * np.add.reduceat(slopes, self.starts))
        slopes += self.of_each * (alone / (1 + alone) - right)
        return loss - self.of_pairs @ np.log(likelihoods), slopes


def _networks(
    rows: Rows,
    signs: dict[str, int],
    conflicts: str,
    alone: float,
    units: int,
    decay: float,
    networks: int,
) -> Networks:
    loss = ChoiceLoss(rows, alone, _PER_DECOY_LEVEL)
    right = fit(rows.values, signs, loss, units, networks, decay)
    # The second is fitted on pairs, with its bias set so that nearly all right poses agree.
    signs = {name: signs[name] for name in conflicts.split()}
    pairs = Rows(*(each[~rows.in_scene] for each in rows))
    values = pairs.values[:, [right.names.index(name) for name in signs]]
    agreeing = fit(values, signs, ChoiceLoss(pairs, 1.0, 0.0), units, 1)
    least = float(np.quantile(agreeing(values[pairs.right]), _CONTRADICTED))
    return Networks(right, agreeing._replace(bias=agreeing.bias - least))


def _frames(examples: list[dict]) -> Network:
    """A logistic regression. With so few real cameras, a hidden layer did worse on a new one."""
    values, right, weights = [], [], []
    for example in (each for each in examples if each["kind"] in _IN_FRAMES and each["errors"]):
        errors, (of_wrong, of_thing) = np.array(example["errors"]), _IN_FRAMES[example["kind"]]
        is_right, kept = errors <= 1, (errors <= 1) | (errors > 3)
        things = np.count_nonzero(is_right & ~np.array(example["searched"]))
        of_right = of_thing * things / max(np.count_nonzero(is_right), 1)
        values += [
            [own[name] for name in FRAMES] for own in compress(example["measurements"], kept)
        ]
        right += list(is_right[kept])
        weights += list(np.where(is_right, of_right, of_wrong)[kept])
    signs, weights = np.where(right, 1.0, -1.0), np.array(weights)

    def loss(log_odds: Floats) -> tuple[float, Floats]:
        return weights @ np.logaddexp(0, -signs * log_odds), -weights * signs * expit(
            -signs * log_odds
        )

    return fit(np.array(values), FRAMES, loss, 0, 1, _FRAMES_DECAY)


def leads(duels: list[dict], networks: dict[str, Networks]) -> Floats:
    """By how much the verifier alone puts the right pose of each duel ahead: not at all if tied."""
    found = []
    for duel in duels:
        right, wrong = (
            networks[_kind_of(each)].right.on(each) for each in (duel["right"], duel["wrong"])
        )
        is_tied = duel["is_symmetry"] or min(right, wrong) > TRUSTED_LOG_ODDS
        found.append(0.0 if is_tied else right - wrong)
    return np.array(found)


def _comparator(examples: list[dict], networks: dict[str, Networks]) -> Network:
    """It learns what the verifier's lead leaves to be said."""
    duels = [duel for example in examples for duel in example["duels"]]
    ahead = leads(duels, networks)
    weights = np.array(
        [
            (_WEIGHTS | _DUEL_WEIGHTS).get(each["kind"], 1.0)
            for each in examples
            for _ in each["duels"]
        ]
    )

    def loss(scores: Floats) -> tuple[float, Floats]:
        chances = expit(ahead + scores[1::2] - scores[::2])
        slopes = np.outer(weights * chances * (1 - chances) / (chances + _MISLABELLED), (1, -1))
        return -float(weights @ np.log(chances + _MISLABELLED)), slopes.ravel()

    values = np.reshape([duel["contrasts"] for duel in duels], (-1, len(CONTRASTS)))
    return fit(values, dict.fromkeys(CONTRASTS, 1), loss, 2, _NETWORKS, _COMPARATOR_DECAY)


def fit_verifier(examples: list[dict], networks: int = _NETWORKS) -> Verifier:
    kinds = {
        "scans": (SCANS, _SCAN_CONFLICTS, _ALONE, _UNITS, _DECAY),
        "models": (MODELS, _MODEL_CONFLICTS, _ALONE_ON_MODELS, _UNITS, 1.0),
        "plans": (PLANS, _PLAN_CONFLICTS, _ALONE, _UNITS // 3, _DECAY),
    }
    fitted = {
        kind: _networks(rows_of(examples, kind, signs), signs, *settings, networks)
        for kind, (signs, *settings) in kinds.items()
    }
    return Verifier(
        *fitted.values(), _frames(examples), _comparator(examples, fitted), _PER_DECOY_LEVEL
    )
