import geoscale as gs
from geoscale.alignment import contacts
from geoscale.alignment.evidence import shape
from geoscale.alignment.icp import step
from geoscale.cli import compiling
from geoscale.features import planes, search
from geoscale.queries import nearest


def test_the_second_process_compiles_just_what_registration_calls():
    assert gs.register(*gs.synthetic.turntable(gs.synthetic.boulder(), degrees=(0, 40)))
    kernels = step._iterate, contacts._touch, search._search, search._transform
    kernels += nearest._look_up_all, shape._blur, planes._take_planes
    before = [list(each.signatures) for each in kernels]
    compiling.compile_last_kernels()
    assert all(before)
    assert [each.signatures for each in kernels] == before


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
