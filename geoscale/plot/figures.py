"""Making and saving figures without touching matplotlib's global state."""

import warnings
from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geoscale._types import AnyPath
from geoscale.io.storage import replacing

#: Told apart with any colour vision (Okabe and Ito's orange and sky blue).
SOURCE_COLOR, TARGET_COLOR = (0.95, 0.62, 0.1), (0.34, 0.71, 0.91)
PLAIN_COLOR = (0.85, 0.85, 0.85)


def panels(rows: int, cols: int, heading: str) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(4.2 * cols, 3.8 * rows + 0.6), layout="constrained")
    figure.suptitle(heading, parse_math=False)
    return figure, list(figure.subplots(rows, cols, squeeze=False).flat)


def png_of(figure: Figure) -> bytes:
    stream = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # file names in any script
        figure.savefig(stream, format="png", dpi=110)
    return stream.getvalue()


def save(figure: Figure, path: AnyPath) -> None:
    """Write a figure as PNG."""
    with replacing(path) as stream:
        stream.write(png_of(figure))
