import csv
import json

import numpy as np
import pytest

import geoscale as gs
from tests.cli.test_commands import assert_picture, run
from tests.inspection.test_parts import MODEL, PART, dented, scanned
from tests.survey.test_changes import FIRST, GONE, NEW, SECOND, on, station


def test_inspect_gives_a_table_and_exits_with_3_if_a_part_fails(clone):
    good = scanned(*PART)
    gs.write("=good.ply", good / 1000)
    gs.write("bad.ply", dented(good, 0.5) / 1000)
    gs.write("model.stl", MODEL)
    done = run("inspect", "=good.ply", "bad.ply", "model.stl", "--tolerance", 0.12, "-o", "out")
    assert done.exit_code == 3
    assert "1 passed, 1 failed" in done.stdout
    assert done.stdout.count("the units were guessed") == 2
    rows = list(csv.DictReader((clone / "out/inspection.csv").read_text().splitlines()))
    assert [(row["scan"], row["verdict"]) for row in rows] == [
        ("./=good.ply", "passed"),
        ("bad.ply", "failed"),
    ]
    (region,) = json.loads((clone / "out/inspection.json").read_text())["parts"][1]["regions"]
    coloured = gs.read("out/bad_distances.ply")
    is_dent = coloured.values["region"] == 1
    assert np.count_nonzero(is_dent) == region["points"]
    assert (coloured.values["distance"][is_dent] < -0.12).all()
    assert (coloured.colors[is_dent].argmax(axis=1) == 2).all()
    assert "Inspection failed" in (clone / "out/bad_report.html").read_text("utf-8")
    assert_picture(clone / "out/bad_inspection.png")


def test_compare_writes_each_scan_with_its_changes(clone):
    after = station(SECOND, NEW)
    gs.write("before.ply", station(FIRST, GONE).points)
    gs.write("after.ply", after.points)
    sensors = [f"--sensor={x},{y},{z}" for x, y, z in (FIRST, SECOND)]
    done = run("compare", "before.ply", "after.ply", "--aligned", *sensors, "-o", "out")
    assert (done.exit_code, done.stdout[:18]) == (0, "1 added, 1 removed")
    assert np.mean(gs.read("out/after.ply").values["added"][on(NEW, after)] > 0) > 0.9
    assert len(json.loads((clone / "out/changes.json").read_text())["regions"]) == 2
    assert_picture(clone / "out/changes.png")


def test_a_step_file_and_a_batch_give_one_page_and_one_table(clone, extra):
    extra("OCP")
    scans = [f"data_samples/part/flange_{number}.ply" for number in (4, 5)]
    assert run("draft-plan", "data_samples/part/flange.step").exit_code == 0
    assert run("draft-plan", "data_samples/part/flange.step").exit_code == 2
    plan = clone / "plan.toml"
    plan.write_text(plan.read_text("utf-8").replace('"flange"', '"<b>flange"'), "utf-8")
    done = run("inspect", *scans, "data_samples/part/flange.step", "--plan", plan, "-o", "out")
    assert done.exit_code == 3
    rows = csv.DictReader((clone / "out/inspection.csv").read_text("utf-8-sig").splitlines())
    bore = {row["scan"]: row["1. diameter of B [mm]"] for row in rows}
    assert float(bore["Cp"]) == pytest.approx(0.08 / 6 / (0.027 / 2**0.5), rel=0.1)
    page = (clone / "out/flange_5_report.html").read_text("utf-8")
    assert all(each in page for each in ("&lt;b&gt;flange", "Close-ups", "19.961", "Approved by"))
    assert "1 passed and 1 failed" in (clone / "out/report.html").read_text("utf-8")
