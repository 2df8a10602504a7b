"""Remakes the sample scans: `python data_samples/make.py`."""

from pathlib import Path

import geoscale as gs

SAMPLES = Path(__file__).parent

if __name__ == "__main__":
    for name, scan in gs.synthetic.sample_pile().items():
        gs.write(SAMPLES / name, scan, single=True)
    scene, models, _ = gs.synthetic.sample_clutter()
    (SAMPLES / "clutter/models").mkdir(parents=True, exist_ok=True)
    gs.write(SAMPLES / "clutter/scene.ply", scene, single=True)
    for name, model in models.items():
        gs.write(SAMPLES / f"clutter/models/{name}.ply", model, single=True)
