"""`-o` touches only what geoscale wrote, and a run's files appear together or not at all."""

import errno
import ntpath
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import geoscale as gs
from geoscale.cli.files import relative
from geoscale.cli.main import expanded
from tests.cli.test_bad_input import assert_refused
from tests.cli.test_commands import FIRST, OTHER, SECOND, run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_users_file_is_neither_removed_nor_replaced(tmp_path, after_a_run):
    if after_a_run:
        run("register", FIRST, SECOND, "-o", tmp_path)
    (tmp_path / "pose.txt").write_text("by hand")
    before = contents(tmp_path)
    assert_refused(run("register", FIRST, SECOND, "-o", tmp_path), "pose.txt")
    assert contents(tmp_path) == before
    for _ in range(2):
        done = run("register", FIRST, OTHER, "-o", tmp_path)
        assert (done.exit_code, "left pose.txt" in done.stdout) == (1, True)
        assert sorted(contents(tmp_path)) == [
            "pose.txt",
            "registration.html",
            "registration.png",
            "result.json",
        ]


def test_commands_without_a_result_file_share_a_folder_and_run_again(tmp_path):
    for command in ("info", "features", "info", "features"):
        assert run(command, FIRST, "-o", tmp_path).exit_code == 0
    assert {"info.json", "features.npz"} < set(contents(tmp_path))


@pytest.mark.parametrize("fault", ["writing", "moving"])
def test_a_full_disk_leaves_the_earlier_run_whole(tmp_path, monkeypatch, fault):
    run("register", FIRST, SECOND, "-o", tmp_path)
    before, replace = contents(tmp_path), Path.replace
    failures = [
        OSError(errno.ENOSPC, "No space left on device", str(tmp_path / "registration.png"))
    ]

    def failing(source, target):
        is_final = target.parent == tmp_path
        if target.name == "registration.png" and is_final == (fault == "moving") and failures:
            raise failures.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    done = run("register", FIRST, OTHER, "-o", tmp_path)
    assert_refused(done, f"{tmp_path / 'registration.png'}: No space")
    assert contents(tmp_path) == before


@pytest.mark.skipif(os.name == "nt", reason="needs resource limits")
def test_every_writer_reports_a_full_disk_and_leaves_nothing(tmp_path):
    code = """
import resource, numpy as np, laspy, lazrs, pye57, geoscale as gs
scan, write = gs.Surface.from_points(np.random.default_rng(0).random((9999, 3))), gs.write
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for suffix in "ply pcd csv las laz e57".split():
    try:
        write(f"a.{suffix}", scan)
    except OSError as error:
        print(error.filename)
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["a.ply", "a.pcd", "a.csv", "a.las", "a.laz", "a.e57"]
    assert (done.returncode, contents(tmp_path)) == (0, {})


@pytest.mark.parametrize(
    ("name", "header"),
    [
        (
            "a.ply",
            "ply\nformat ascii 1.0\nelement vertex 600000000\nproperty float x\nend_header\n",
        ),
        ("a.pcd", "FIELDS x y z\nPOINTS 600000000\nDATA binary\n"),
    ],
)
def test_too_many_points_are_refused_from_the_header(tmp_path, monkeypatch, name, header):
    (tmp_path / name).write_text(header)
    monkeypatch.delattr(Path, "read_bytes")
    done = run("info", tmp_path / name)
    monkeypatch.undo()
    assert_refused(done, "500,000,000")


@pytest.mark.parametrize("step", ["geoscale.io.ply.parse_ply", "geoscale.scale_space"])
def test_too_little_memory_is_one_line(monkeypatch, step):
    monkeypatch.setattr(step, lambda _: np.empty(2**58))
    assert_refused(run("info", FIRST), "not enough memory")


def test_a_file_larger_than_the_memory_is_not_read(monkeypatch):
    monkeypatch.setattr(os, "sysconf", lambda _: 100, raising=False)
    with pytest.raises(gs.InputError, match="more memory than this machine has"):
        gs.read(FIRST)


def test_a_scan_on_another_drive_is_named_by_its_whole_path(tmp_path, monkeypatch):
    relpath = ntpath.relpath
    monkeypatch.setattr(os.path, "relpath", lambda *_: relpath("C:/a.ply", "D:/out"))
    assert relative(str(FIRST), tmp_path) == FIRST.resolve().as_posix()


def test_on_windows_scans_are_expanded_and_masks_are_not():
    pattern = str(FIRST.with_name("boulder_0*.ply"))
    assert expanded([pattern, "--mask", pattern]) == [str(FIRST), str(SECOND), "--mask", pattern]


RIVAL = """
import os, sys, pathlib
from geoscale.cli.main import app
replace = pathlib.Path.replace
def stalled(source, target):
    if target.name == sys.argv[1] and target.parent == pathlib.Path(sys.argv[2]):
        print("stalled", flush=True)
        sys.stdin.read()
    return replace(source, target)
pathlib.Path.replace = stalled
app(sys.argv[3:])
"""


@pytest.mark.parametrize("command", ["info", "convert"])
def test_a_second_run_gives_way_and_a_killed_one_is_cleared(tmp_path, command):
    """The rival stalls as it puts its last files in place, and is killed there."""
    is_folder = command == "info"
    name, output = ("scans.html", tmp_path) if is_folder else ("a.ply", tmp_path / "a.ply")
    if is_folder:
        run(command, FIRST, "-o", output)
    arguments = [sys.executable, "-c", RIVAL, name, tmp_path, command, SECOND, "-o", output]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as rival:
        try:
            assert rival.stdout.readline().strip() == b"stalled"
            assert_refused(run(command, FIRST, "-o", output), "another run is writing")
            assert run("convert", FIRST, tmp_path / "b.ply").exit_code == 0
        finally:
            rival.kill()
    assert run(command, FIRST, "-o", output).exit_code == 0
    results = {".geoscale.json", "info.json", "scans.png"} if is_folder else set()
    assert set(contents(tmp_path)) == {name, "b.ply", *results}
