"""`show`, and the page that it makes."""

import logging
import os
import sys
import tempfile
import webbrowser
from collections.abc import Mapping
from dataclasses import dataclass, replace
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

import geoscale as gs
from geoscale._types import AnyPath
from geoscale.assembly.groups import Assembly, Group
from geoscale.errors import InputError
from geoscale.features.described import describe
from geoscale.inspection.result import Inspection
from geoscale.io.conversion import as_surface
from geoscale.io.reading import read_all
from geoscale.io.storage import replacing
from geoscale.recognition.result import Detection, Recognition
from geoscale.registration.result import Registration
from geoscale.scene.objects.furniture import Boxes
from geoscale.surface.checks import as_floats
from geoscale.surface.surface import Surface
from geoscale.survey.changes.result import Changes
from geoscale.survey.control.result import Georeference
from geoscale.viewer.assembly import assembly_report, group_report
from geoscale.viewer.changes import changes_report
from geoscale.viewer.control import control_report
from geoscale.viewer.furnished import furnished_report
from geoscale.viewer.inspection import inspection_report
from geoscale.viewer.parts import file_name
from geoscale.viewer.recognition import recognition_report
from geoscale.viewer.registration import registration_report, registration_verdict
from geoscale.viewer.relighting import relighting_report
from geoscale.viewer.report import report
from geoscale.viewer.scans import scans_report

_log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class View:
    """A page with a 3D view. A notebook displays it.

    Attributes
    ----------
    html : str
        The whole page. It loads nothing, and so works offline.
    path : Path or None
        The file that `show` wrote it to.
    """

    html: str
    path: Path | None = None

    def save(self, path: AnyPath) -> None:
        """Write the page to an `.html` file."""
        with replacing(_html_path(path)) as stream:
            stream.write(self.html.encode())

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="3D view" sandbox="allow-scripts" srcdoc="{escape(self.html)}" '
            'style="width:100%;height:720px;border:1px solid #ccc"></iframe>'
        )

    def __repr__(self) -> str:
        place = "" if self.path is None else f" in {self.path}"
        return f"<View: {len(self.html) / 1e6:.1f} MB of HTML{place}>"


def show(thing: Any, *, path: AnyPath | None = None, deviations: ArrayLike | None = None) -> View:
    """A 3D view of scans or of a result, which starts upright and can be turned.

    A notebook displays the returned view. Elsewhere it is opened in the browser, from a temporary
    file, unless `path` is given.

    Parameters
    ----------
    thing : surfaces, or a Registration, Assembly or any other result
        Surfaces are anything that stands for one, a folder of scans, or a list or {name: surface}
        of those. Each is shown where its `pose` puts it.
    path : path, optional
        Write the page to this `.html` file, and open no browser.
    deviations : (n,), optional
        Signed lengths to colour the points of one surface by, such as `signed_distances` gives.

    Examples
    --------
    >>> from geoscale.synthetic import boulder
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     view = show(boulder(subdivisions=4), path=Path(folder, "boulder.html"))
    ...     view.path.read_text("utf-8") == view.html
    True
    """
    file = None if path is None else _html_path(path)
    html = _page_of(thing if deviations is None else _with_deviations(thing, deviations))
    if file is None and not _is_in_notebook():
        return _opened(html)
    view = View(html, file)
    if file is not None:
        view.save(file)
    return view


def pair_view(source: Surface, target: Surface, result: Registration) -> View:
    return View(registration_report(describe(source), describe(target), result))


def recognition_view(scene: Surface, found: Recognition) -> View:
    return View(recognition_report(describe(scene), found))


def _page_of(thing: Any) -> str:
    if isinstance(thing, Assembly):
        return assembly_report(thing)
    if isinstance(thing, Group):
        return group_report(thing)
    if isinstance(thing, Registration):
        if thing._scans is None:
            return report("Registration", registration_verdict(thing), [])
        return pair_view(*thing._scans, thing).html
    if isinstance(thing, Recognition):
        if thing._scene is None:
            raise InputError("this recognition does not hold its scene; show that itself")
        return recognition_view(thing._scene, thing).html
    if isinstance(thing, Inspection):
        return inspection_report(thing)
    if isinstance(thing, Boxes):
        return furnished_report(thing)
    if isinstance(thing, Changes):
        return changes_report(thing)
    if isinstance(thing, Georeference):
        return control_report(thing)
    if isinstance(thing, gs.reflectance.PhotometricStereo):
        return relighting_report(thing)
    named = _named_scans(thing)
    if not named:
        raise InputError("there is nothing to show")
    names, scans = zip(*named, strict=True)
    return scans_report(scans, names)


def _named_scans(thing: Any) -> list[tuple[str, Surface]]:
    if isinstance(thing, Mapping):
        return [(str(name), scan) for name, each in thing.items() for scan in _scans(each)]
    return [(file_name(scan, f"{scan.kind} {i}"), scan) for i, scan in enumerate(_scans(thing))]


def _scans(thing: Any) -> list[Surface]:
    if isinstance(thing, list | tuple):
        return [scan for each in thing for scan in _scans(each)]
    if isinstance(thing, str | PathLike):
        return read_all(thing)
    if isinstance(thing, Detection):
        return [replace(Surface.from_points(thing.points), name=thing.name)]
    return [as_surface(thing)]


def _with_deviations(thing: Any, deviations: ArrayLike) -> Surface:
    scans = _scans(thing)
    if len(scans) != 1:
        raise InputError(f"deviations= is for one surface, not {len(scans)}")
    values = as_floats(deviations, "deviations", (len(scans[0].points),))
    return replace(scans[0], values={"distance": values})


def _html_path(path: AnyPath) -> Path:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the name of a view must end in .html")
    return Path(path)


def _is_in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def _opened(html: str) -> View:
    """Only its owner can read the file. It outlives the program, which the browser may too."""
    with tempfile.NamedTemporaryFile(prefix="geoscale-", suffix=".html", delete=False) as stream:
        stream.write(html.encode())
    view = View(html, Path(stream.name))
    # Without a screen, the browser that Python finds is one that takes over the terminal.
    has_screen = sys.platform != "linux" or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
    if not (has_screen and webbrowser.open(Path(stream.name).as_uri())):
        _log.warning("no browser could be opened; the view is in %s", stream.name)
    return view
