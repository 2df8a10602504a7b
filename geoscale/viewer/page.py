"""An HTML page that holds its style and its script, and may load nothing else."""

import base64
import hashlib
from importlib.resources import files

from geoscale._html import Markup, markup

#: The viewer's scripts, which share one scope. Each uses only those before it.
_SCRIPTS = (
    "elements",
    "shaders",
    "parts",
    "camera",
    "picking",
    "overlay",
    "legend",
    "stage",
    "panel",
    "views",
)


def page(title: str, body: Markup) -> str:
    """The whole page. One without a 3D view is spared the viewer's scripts."""
    script = _read("data/report.js")
    if '<div class="view">' in body:
        licences = _read("vendor/three.LICENSE")
        libraries = f"/* three.js and fflate\n{licences}*/\n{_read('vendor/three.min.js')}"
        script = "\n".join([libraries, script, *(_read(f"data/{name}.js") for name in _SCRIPTS)])
    if '<div class="relighting">' in body:
        script += _read("data/relighting.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
        f"style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    )
    style = _read("data/report.css") + _read("data/view.css")
    lines = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{markup(title)}</title><style>\n{style}</style></head>",
        f"<body>{body}",
        f'<script type="module">{script}</script></body></html>\n',
    ]
    return "\n".join(lines)


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
