import json

import numpy as np
import pytest

import geoscale as gs
from geoscale.assembly.journal import Journal
from geoscale.assembly.links import Job
from geoscale.cli.assembled import conclude
from geoscale.viewer.assembly import assembly_report
from tests.shapes import bump, gap, relief, truth


def strip(shifts, noise=0.05, flat_from=np.inf):
    """Tiles of ground with bumps, of which there are only ridges along x from `flat_from` on."""
    places = np.random.default_rng(0).uniform(0, (200, 80, 100), (60, 3))
    places = places[places[:, 0] < flat_from]

    def tile(shift):
        def height(x, y):
            ridges = 4 * np.sin(y / 6) + 3 * np.sin(y / 11)
            return ridges + sum(bump(x + shift, y, at, 4 + at[2] / 40) for at in places)

        return relief(height, 80, noise, shift)

    poses = [np.eye(4) + shift * np.eye(4, k=3) for shift in shifts]
    return gs.assemble(list(map(tile, shifts)), initial=poses)


@pytest.fixture(scope="module")
def sliding():
    return strip((0, 40, 80), flat_from=60)


def test_the_links_round_an_object_are_firm_and_checked(pile, assembled):
    group = assembled.groups[0]
    assert not assembled.weak_links
    assert "weak" not in repr(assembled)
    assert list(group.uncertainties) == list(group.poses)
    assert group.uncertainties[0] == (0, 0)
    for link in assembled.links:
        assert (link.uncertainty is None) == bool(link.reason)
        if not link.reason and link.source in group.poses:
            found = np.linalg.inv(group.poses[link.target]) @ group.poses[link.source]
            error = gap(pile[link.source], found, truth(pile[link.source], pile[link.target]))
            assert error < link.uncertainty < 1e-3
            assert not link.is_bridge


def test_a_join_that_can_slide_is_weak_although_it_fits_as_well(sliding):
    (group,) = sliding.groups
    (weak,) = sliding.weak_links
    assert {weak.source, weak.target} == {1, 2}
    assert weak.is_bridge
    assert group.residuals[2] < 1.2 * group.residuals[0]
    assert group.uncertainties[2].position > 5 * group.uncertainties[1].position


def test_uncertainty_grows_along_a_chain_and_with_the_noise():
    quiet, noisy = (strip((0, 40, 80, 120), noise).groups[0].uncertainties for noise in (0.05, 0.2))
    assert (np.diff(list(quiet.values()), axis=0) > 0).all()
    assert 2 < noisy[3].position / quiet[3].position < 6


def test_uncertainties_are_in_the_groups_units(views):
    factors = np.diag([1000.0] * 3 + [1])
    small = gs.assemble(views[:2]).groups[0].uncertainties[1]
    large = gs.assemble([each.transformed(factors) for each in views[:2]]).groups[0]
    mixed = gs.assemble([views[0].transformed(factors), views[1]], scale=True).groups[0]
    assert large.uncertainties[1] == pytest.approx((1000 * small[0], small[1]), rel=0.05)
    assert 0.9 < mixed.uncertainties[1].position / large.uncertainties[1].position < 3


def test_a_weak_link_is_shown_everywhere(sliding, capsys):
    assert "1 weak link>" in repr(sliding)
    assert "no loop checks it" in sliding._repr_html_()
    assert "<h2>Weak links</h2>" in assembly_report(sliding)
    conclude(sliding, None, as_json=False)
    assert "weak link" in capsys.readouterr().out
    conclude(sliding, None, as_json=True)
    facts = json.loads(capsys.readouterr().out)
    assert sum(link["weak"] for link in facts["links"]) == 1
    assert facts["groups"][0][2]["uncertainty"] == sliding.groups[0].uncertainties[2]._asdict()


def test_a_pair_that_was_saved_without_an_uncertainty_is_recalled(views, tmp_path):
    journal, job = Journal(tmp_path, views[:2]), Job(0, 1, False)
    journal.record(job, gs.Link(0, 1, np.eye(4), 0.5, 2.0))
    (path,) = tmp_path.iterdir()
    saved = json.loads(path.read_text())
    for key in ("uncertainty", "is_bridge", "weak"):
        del saved["link"][key]
    path.write_text(json.dumps(saved))
    assert journal.recall(job).overlap == 0.5


def test_the_plan_draws_a_weak_link_apart_from_the_others(sliding):
    plan = gs.plot.draw_stations(sliding.groups[0]).axes[0]
    links = {each.get_label(): each for each in plan.collections}
    assert [len(links[name].get_segments()) for name in ("link", "weak link")] == [1, 1]
    assert plan.lines[0].get_label() == "trajectory"
