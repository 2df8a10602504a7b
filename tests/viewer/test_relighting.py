import io

import numpy as np
from PIL import Image

from benchmarks.simulators.domes import dome, rings
from geoscale import reflectance


def test_the_light_follows_the_pointer(page, tmp_path):
    made = dome(rings((30, 60), 4), size=40, relief=2)
    reflectance.photometric_stereo(made.photos, made.lamps).save(tmp_path / "plaque.html")
    page.goto((tmp_path / "plaque.html").as_uri())
    page.get_by_text("° high").wait_for()
    canvas = page.locator("canvas")
    box = canvas.bounding_box()
    for number in (0, 6):
        way = made.lamps.directions[number, :2] * box["height"] / 2
        canvas.hover(position={"x": box["width"] / 2 + way[0], "y": box["height"] / 2 + way[1]})
        picture = Image.open(io.BytesIO(canvas.screenshot())).convert("RGB")
        margin = (picture.width - picture.height) / 2
        square = (margin, 0, margin + picture.height, picture.height)
        shown = np.array(picture.resize((40, 40), Image.NEAREST, square), float)
        assert np.abs(shown - made.photos[number]).mean() < 6
