"""The one decision and its comparator, on made-up evidence that is its own marks."""

import numpy as np
import pytest
from scipy.special import softmax

from geoscale.alignment.evidence.marks import Marks, pooled
from geoscale.alignment.verdict.chance import chance_among
from geoscale.alignment.verdict.comparator import is_refutable, margin, refutes
from geoscale.alignment.verdict.decision import Hypothesis, Kind, decide

MARKED = Kind(list)


def marks(agreeing=(0, 4000), conflicting=(0, 0)):
    """Each range is of points with a weight of 1. A point that conflicts does not agree."""
    weights = np.zeros((2, 5000))
    weights[0, slice(*agreeing)] = 1
    weights[:, slice(*conflicting)] = [[0], [1]]
    return Marks(*weights)


def test_without_a_comparison_the_confidences_are_the_softmax():
    odds = [3.0, 1.0, -2.0]
    ranking = decide(Hypothesis(None, each) for each in odds[::-1])
    assert ranking.confidences == pytest.approx(softmax([*odds, 0])[:-1])
    lowered = decide((Hypothesis(None, each) for each in odds), chance=2)
    assert lowered.confidences == pytest.approx(softmax([*odds, 2])[:-1])


def test_two_poses_that_both_fit_are_even_whatever_their_odds_and_overlaps():
    ranking = decide([Hypothesis(marks(), 15), Hypothesis(marks((0, 2000)), 4)], MARKED)
    assert ranking.is_ambiguous
    assert ranking.confidences == pytest.approx([0.5, 0.5], abs=0.01)
    assert ranking.hypotheses[1].tied


def test_a_patch_of_conflict_decides_against_the_pose_with_the_higher_odds():
    clean = marks()
    ranking = decide([Hypothesis(marks(conflicting=(0, 200)), 9), Hypothesis(clean, 6)], MARKED)
    assert ranking.is_trusted
    assert ranking.best.evidence is clean
    assert ranking.hypotheses[1].refuted


def test_a_change_to_the_scene_counts_against_neither_pose():
    assert margin(marks(conflicting=(0, 900)), marks((0, 3000), (0, 900))) == 0
    assert refutes(marks(conflicting=(0, 300)), marks(conflicting=(0, 1500)))


def test_a_stray_cell_or_two_refutes_nothing():
    assert not is_refutable(marks(conflicting=(0, 2)))


def test_the_margin_is_antisymmetric_and_grows_with_the_rivals_conflicts():
    ours = marks(conflicting=(3900, 3930))
    margins = [margin(ours, marks(conflicting=(0, count))) for count in (0, 30, 300, 3000)]
    assert margins[1] == pytest.approx(0)
    assert np.diff(margins).min() > 0
    assert margin(marks(), ours) == pytest.approx(-margins[0])


def test_on_other_points_only_the_shares_of_conflict_compare():
    one = marks(conflicting=(0, 100))
    assert margin(pooled([one]), pooled([one] * 9)) == pytest.approx(0, abs=1e-6)


def test_a_sliver_is_no_tie():
    assert decide([Hypothesis(marks(), 12), Hypothesis(marks((0, 300)), 4)], MARKED).is_trusted


def test_a_decoy_is_never_the_answer_and_counts_only_if_it_explains_more():
    decoy = Hypothesis(marks(), 12, is_decoy=True)
    symmetric = decide([Hypothesis(marks(), 8), decoy], MARKED)
    assert symmetric.is_trusted
    assert symmetric.decoy is None
    mirrored = decide([Hypothesis(marks(conflicting=(0, 500)), 8), decoy], MARKED)
    assert not mirrored.is_trusted
    assert mirrored.decoy is decoy
    assert len(mirrored.hypotheses) == 1


def test_a_pose_that_is_free_to_move_is_not_trusted():
    ranking = decide([Hypothesis(marks(), 20)], Kind(list, free_motions=lambda _: np.eye(6)[:1]))
    assert ranking.is_ambiguous
    assert ranking.confidence < 0.2


@pytest.mark.parametrize("seed", range(5))
def test_confidences_are_probabilities_and_do_not_depend_on_the_order(seed):
    random = np.random.default_rng(seed)
    found = [
        Hypothesis(marks(conflicting=np.sort(random.integers(0, 300, 2))), random.normal(2, 4))
        for _ in range(7)
    ]
    ranking = decide(found, MARKED)
    assert 0 < ranking.confidences.sum() <= 1 + 1e-12
    assert decide(found[::-1], MARKED).confidences == pytest.approx(ranking.confidences)


def test_chance_rises_with_what_the_wrong_poses_of_a_search_reach():
    decoys = np.linspace(-14, -6, 20)
    assert chance_among([5, *decoys]) < 0 < chance_among([5, *decoys + 5])
    assert chance_among([5, *decoys]) == chance_among([50, *decoys])
    assert chance_among([5, 1, 0]) == 0


def test_a_few_stray_cells_refute_a_small_overlap_and_not_a_whole_groups():
    small, large = (Marks(np.array([each]), np.array([20.0])) for each in (5e3, 1.5e5))
    assert is_refutable(small)
    assert not is_refutable(large)
