"""Making and saving figures without touching matplotlib's global state."""

import warnings
from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from geoscale._types import AnyPath
from geoscale.io.storage import replacing

#: Okabe and Ito's orange.
SOURCE_COLOR = 0.95, 0.62, 0.1
#: Their sky blue, which any colour vision tells from it.
TARGET_COLOR = 0.34, 0.71, 0.91
PLAIN_COLOR = (0.85, 0.85, 0.85)
#: The colour map of signed distances.
DEVIATION_COLORS = "Spectral_r"
#: It runs to this many times their RMS on either side.
_DEVIATIONS = 4.0
#: In point spacings: the least deviation that is drawn in full colour. Less is rounding.
_LEAST_DEVIATION = 1e-3


def deviation_limit(rms: float, spacing: float) -> float:
    return max(_DEVIATIONS * rms, _LEAST_DEVIATION * spacing)


def panels(rows: int, cols: int, heading: str, size: float = 4.2) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(size * cols, 0.9 * size * rows + 0.6), layout="constrained")
    figure.suptitle(heading, parse_math=False)
    return figure, list(figure.subplots(rows, cols, squeeze=False).flat)


def show(axes: Axes, image: ArrayLike, title: str) -> None:
    axes.imshow(image)
    axes.set_title(title, parse_math=False, fontsize=10)
    axes.set_axis_off()


def png_of(figure: Figure) -> bytes:
    stream = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # file names in any script
        figure.savefig(stream, format="png", dpi=110, pil_kwargs={"compress_level": 3})
    return stream.getvalue()


def save(figure: Figure, path: AnyPath) -> None:
    """Write a figure as PNG.

    Examples
    --------
    >>> import geoscale as gs
    >>> gs.plot.save(gs.plot.draw_scans(["data_samples/pebble_000.ply"]), "pebble.png")
    >>> gs.read_photo("pebble.png").ndim
    3
    """
    with replacing(path) as stream:
        stream.write(png_of(figure))
