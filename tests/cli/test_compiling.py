import sys

import geoscale as gs
from geoscale.alignment import contacts
from geoscale.alignment.evidence import shape
from geoscale.alignment.icp import step
from geoscale.cli import compiling
from geoscale.features import planes
from geoscale.queries import nearest


def test_the_second_process_calls_the_kernels_of_registration_with_the_same_types():
    assert gs.register(*gs.synthetic.turntable(gs.synthetic.boulder(), degrees=(0, 40)))
    kernels = step._iterate, contacts._touch, shape._blur, nearest._look_up_all, planes._take_planes
    before = [list(each.signatures) for each in kernels]
    compiling.compile_refinement()
    assert all(before)
    assert [each.signatures for each in kernels] == before


def test_a_failure_of_the_second_process_is_reported(monkeypatch, tmp_path):
    (tmp_path / "geoscale.py").write_text("raise SystemExit('no room on the disk')")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.setattr(compiling, "thread_count", lambda: 2)
    lines = []
    first_run = compiling.FirstRun(lines.append, registers=True)
    first_run.on_start(None)
    first_run._helper.wait(60)
    first_run.stop()
    compiling.gc.enable()
    assert "second process failed (no room on the disk)" in lines[-1]


def test_progress_counts_whole_kernels_and_not_their_parts(monkeypatch):
    monkeypatch.setattr(compiling, "_PAUSE", -1.0)
    lines = []
    first_run = compiling.FirstRun(lines.append, registers=False)
    for _ in range(2):
        for call in (first_run.on_start, first_run.on_start, first_run.on_end, first_run.on_end):
            call(None)
    assert lines == [
        "compiling kernels, which only the first run does",
        "compiling kernels: 1 done",
    ]
