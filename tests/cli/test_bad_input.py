"""Every subcommand ends bad input with one line and the status 2."""

import pytest

from data_samples.make import SAMPLES
from geoscale.cli.main import app
from tests.cli.test_commands import FIRST, SECOND, run

PHOTO, NORMALS, PAINT = (
    SAMPLES / "reflectance" / name for name in ("photo.png", "normals.png", "paint.csv")
)
SHAPE = "--normals", NORMALS, "--convention", "opengl"
#: For each subcommand, a good first argument, one of the wrong kind, and the other arguments.
CALLS = {
    "info": (FIRST, PHOTO, ()),
    "convert": (FIRST, PHOTO, ("-o", "never-written.ply")),
    "features": (FIRST, PHOTO.with_name("studio.hdr"), ()),
    "register": (FIRST, PHOTO, (SECOND,)),
    "assemble": (FIRST, PHOTO, (SECOND,)),
    "recognize": (FIRST, PHOTO, ("--models", SECOND)),
    "inspect": (FIRST, PHOTO, (SECOND, "--tolerance", "0.001")),
    "draft-plan": (SAMPLES / "part/bracket.stl", PHOTO, ("-o", "never-written.toml")),
    "compare": (FIRST, PHOTO, (SECOND,)),
    "georeference": (FIRST, PHOTO, (PAINT,)),
    "section": (FIRST, PHOTO, ("-o", "never-written.dxf")),
    "raster": (FIRST, PHOTO, ("-o", "never-written.tif")),
    "scene": (FIRST, PAINT.with_name("studio.hdr"), ()),
    "fit-brdf": (PAINT, FIRST, ()),
    "render": (PAINT, FIRST, ()),
    "decompose": (PHOTO, FIRST, SHAPE),
    "photometric": (PHOTO, FIRST, (PHOTO, PHOTO, PHOTO)),
    "normals": (PHOTO, FIRST, ()),
}


def assert_refused(done, name):
    (line,) = [line for line in done.stderr.splitlines() if not line.endswith(" ...")]
    assert (done.exit_code, line[:7], done.stdout) == (2, "error: ", "")
    assert name in line


def test_all_subcommands_are_listed():
    names = {command.callback.__name__.replace("_", "-") for command in app.registered_commands}
    assert names == {*CALLS, "demo"}


@pytest.mark.parametrize("command", CALLS)
def test_a_missing_a_foreign_and_a_damaged_file(command, tmp_path):
    good, foreign, others = CALLS[command]
    (damaged := tmp_path / good.name).write_bytes(b"\x89 not what it says\n")
    for path in (tmp_path / f"missing{good.suffix}", foreign, damaged):
        assert_refused(run(command, path, *others), path.name)


@pytest.mark.parametrize("command", [*CALLS, "demo"])
def test_a_folder_that_cannot_be_made(command, tmp_path):
    (tmp_path / "file").touch()
    arguments = (CALLS[command][0], *CALLS[command][2]) if command in CALLS else ()
    assert_refused(run(command, *arguments, "-o", tmp_path / "file/out"), "file")
