import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale.surface.transforms import apply, from_parts
from geoscale.survey.control.adjustment import TieProblem, blunders_of
from geoscale.survey.control.result import warnings_of
from tests.cli.test_commands import run

TRUTH = from_parts(Rotation.from_euler("z", 0.7).as_matrix(), (2683000, 1248000, 450))
TILTED = TRUTH @ from_parts(Rotation.from_euler("x", 0.2).as_matrix(), (0, 0, 0))
POINTS = np.array([(0, 0, 0), (30, 2, 1), (28, 25, 6), (-3, 22, 0.5), (14, 10, 9), (9, 3, 2.0)])
SITE = gs.Surface.from_points(np.random.default_rng(0).uniform(0, (30, 25, 9), (500, 3)))
HEADER = "name,x,y,z,east,north,height"


def table(points=POINTS, truth=TRUTH, noise=0.003):
    surveyed = apply(truth, points) + np.random.default_rng(1).normal(0, noise, points.shape)
    return np.hstack([points, surveyed]).round(4)


def lines_of(rows):
    return [f"P{k}," + ",".join(f"{each:.4f}" for each in row) for k, row in enumerate(rows)]


@pytest.fixture
def tie(tmp_path):
    def tied(rows, scans=SITE, header=HEADER, **options):
        lines = lines_of(rows) if isinstance(rows, np.ndarray) else rows
        (tmp_path / "control.csv").write_text("\n".join([header, *lines]).replace("nan", ""))
        return gs.georeference(scans, tmp_path / "control.csv", **options)

    return tied


def error_of(tied, truth=TRUTH):
    return np.linalg.norm(tied.surface.points - apply(truth, SITE.points), axis=1).max()


def test_a_mistyped_point_is_named_and_left_out(tie):
    rows = table(POINTS[:5], TILTED)
    rows[2, 4] += 0.18
    tied = tie(rows, crs="EPSG:2056")
    assert (tied.rejected, tied.unit, tied.surface.crs) == (("P2",), "m", "EPSG:2056")
    assert tied.residuals["P2"] == pytest.approx((0, -0.18, 0), abs=0.02)
    assert error_of(tied, TILTED) < 0.01
    assert "P2" in repr(tied)


def test_blunders_are_found_among_many_and_seldom_where_there_are_none():
    random, alarms = np.random.default_rng(0), 0
    for count in [4, 5, 6, 8] * 50:
        points = random.uniform(0, 30, (count, 3))
        surveyed = apply(TRUTH, points) + random.normal(0, 0.005, points.shape)
        alarms += blunders_of(TieProblem(points, surveyed, False, False)).any()
    assert alarms <= 4
    surveyed[[1, 5]] = surveyed[[5, 1]]
    surveyed[6, 2] += 0.3
    found = blunders_of(TieProblem(points, surveyed, False, False))
    assert np.flatnonzero(found).tolist() == [1, 5, 6]


def test_a_check_point_has_a_residual_and_no_say(tie):
    rows = table()
    rows[5, 5] += 0.5
    marks = ["", "no", "0", "FALSE", "", "Yes"]
    tied = tie(
        [f"{a},{b}" for a, b in zip(lines_of(rows), marks, strict=True)], header=HEADER + ",check"
    )
    assert (tied.checks, tied.rejected) == (("P5",), ())
    assert tied.residuals["P5"][2] == pytest.approx(-0.5, abs=0.01)
    assert warnings_of(tied)[0].startswith("check point P5 misses by 0.5")
    np.testing.assert_array_equal(tied.transform, tie(rows[:5]).transform)


def test_a_levelled_scan_needs_two_points_and_stays_upright(tie):
    tied = tie(table(POINTS[:2]), level=True)
    assert tied.transform[2, :3].tolist() == [0, 0, 1]
    assert error_of(tied) < 0.02


def test_points_with_only_a_height_or_only_a_plan_count(tie):
    rows = table()
    rows[3, 3:5] = rows[4, 5] = np.nan
    tied = tie(rows)
    assert error_of(tied) < 0.015
    assert np.isnan(tied.residuals["P3"]).tolist() == [True, True, False]
    assert abs(tied.transform - tie(rows[[0, 1, 2, 5]]).transform).max() > 1e-4


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (table(POINTS[:2]), "free to turn"),
        (table(np.outer(np.arange(5), (6, 5, 1))), "on one line"),
        (table()[:, [0, 1, 2, 4, 3, 5]], "swapped"),
        (table(POINTS * (1, 1, 0))[:, [0, 1, 2, 4, 3, 5]], "swapped"),
        (table(truth=TRUTH @ np.diag([1 / 0.3048] * 3 + [1])), "times 3.28"),
        (table(POINTS[:3]) + np.eye(3, 6, 3) * (0, 0, 0, 5, 0, 0), "no blunder can be singled"),
        (table() + np.array([5000, 0, 0, 0, 0, 0]), "another frame"),
    ],
)
def test_control_that_does_not_fix_the_scan_is_refused(tie, rows, cause):
    tied = tie(rows)
    assert not tied
    with pytest.raises(gs.RefusedError, match=cause):
        _ = tied.transform


def test_units_are_converted_and_a_scale_is_fitted(tie):
    feet = table(truth=np.diag([1 / 0.3048] * 3 + [1]) @ TRUTH)
    header = "name,x,y,z,East (ft),North (ft),Height (ft)"
    assert error_of(tie(feet, replace(SITE, unit="m"), header, crs="EPSG:2056")) < 0.01
    millimetres = replace(SITE, unit="m").to_unit("mm")
    assert error_of(tie(table() * [1e3, 1e3, 1e3, 1, 1, 1], millimetres, crs="EPSG:2056")) < 0.01
    grid = TRUTH @ np.diag([0.9] * 3 + [1])
    assert error_of(tie(table(truth=grid), scale=True), grid) < 0.01


def saved(style):
    rows = [["Name", "X", "Y", "Z", "Easting", "Northing", "Elevation"]]
    rows += [[f"Pü{k}", *(f"{each:,.4f}" for each in row)] for k, row in enumerate(table())]
    if style == "quoted":
        return "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows).encode()
    if style == "german":
        text = "\r\n".join(
            ";".join(row) for row in [["sep="], ["Passpunkte 2027"], [""] * 7, *rows]
        )
        return (text.translate(str.maketrans(",.", ".,")) + "\r\n;;;;;;\r\n").encode("cp1252")
    text = "\n".join("\t".join([*row[::-1], "note"]) for row in rows).replace(",", "’")
    return text.encode(style)


@pytest.mark.parametrize("style", ["quoted", "german", "utf-16", "utf-8-sig", "xlsx"])
def test_the_file_opens_however_a_spreadsheet_saved_it(tie, tmp_path, extra, style):
    path = tmp_path / ("saved.xlsx" if style == "xlsx" else "saved.csv")
    if style == "xlsx":
        book = extra("openpyxl").Workbook()
        sheet = book.create_sheet("Points")
        for row in [
            ["Site"],
            [],
            HEADER.split(","),
            *([f"Pü{k}", *e] for k, e in enumerate(table().tolist())),
        ]:
            sheet.append(row)
        book.save(path)
    else:
        path.write_bytes(saved(style))
    tied = gs.georeference(SITE, path)
    assert list(tied.residuals)[:2] == ["Pü0", "Pü1"]
    np.testing.assert_array_equal(tied.transform, tie(table()).transform)


@pytest.mark.parametrize(
    ("lines", "header", "cause"),
    [
        (["A,1,2,3,4,5"], "name,x,y,z,east,north", "no height"),
        (["A,1,5,2,5,3,5,4,5,5,5,6,5"], HEADER, "semicolons"),
        (["A,1,2,3,4,5,6", "A,2,2,3,4,5,6"], HEADER, "two points named"),
        (["A,1,2,3,4,5O,6"], HEADER, "row 2 has '5O' for north"),
        (["A;1.5;2,5;3;4;5;6"], HEADER.replace(",", ";"), "mixes"),
        (["A,1,2,3,4,5,6,maybe"], HEADER + ",check", "for check"),
        (["A,1,2,3,4,5,6,other.ply"], HEADER + ",scan", "none of those"),
    ],
)
def test_a_file_that_is_unclear_says_why(tie, lines, header, cause):
    with pytest.raises(gs.InputError, match=cause):
        tie(lines, header=header)


def test_a_group_is_tied_by_points_in_its_scans_frames(tie, views):
    group = gs.assemble([replace(each, name=f"v{k}.ply") for k, each in enumerate(views)]).groups[0]
    lines = [
        f"T{k},{','.join(map(str, [*point, *apply(TRUTH @ views[k % 2].pose, point)]))},{label}"
        for k, label in enumerate(["0", "v1", "V0.PLY", "1"])
        for point in [views[k % 2].points[1500 * k + 300]]
    ]
    tied = tie(lines, group, HEADER + ",scan", crs="EPSG:2056")
    for scan, view in zip(tied.group.scans(), views, strict=True):
        assert scan.crs == "EPSG:2056"
        placed = apply(scan.pose, view.points) - apply(TRUTH @ view.pose, view.points)
        assert np.abs(placed).max() < 2e-4
    assert tied.group.uncertainties[0].position > 0


def test_the_command_writes_the_scan_on_the_map(tie, tmp_path):
    rows = table()
    rows[1, 3] += 1
    tie(rows)
    gs.write(tmp_path / "site.laz", SITE)
    arguments = tmp_path / "site.laz", tmp_path / "control.csv", "-o", tmp_path / "out"
    done = run("georeference", *arguments, "--crs", "EPSG:2056")
    assert "left out as a blunder: P1" in done.stdout
    written = gs.read(tmp_path / "out/tied.laz")
    assert (written.unit, np.abs(written.points - apply(TRUTH, SITE.points)).max() < 0.01) == (
        "m",
        1,
    )
    assert json.loads((tmp_path / "out/control.json").read_text())["rejected"] == ["P1"]
    assert "blunder" in (tmp_path / "out/control.html").read_text("utf-8")
    assert (gs.read_photo(tmp_path / "out/control.png") == (255, 0, 0)).all(axis=2).any()
    tie(rows[:2])
    assert run("georeference", *arguments).exit_code == 1
    assert not (tmp_path / "out/tied.laz").exists()
