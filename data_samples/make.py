"""Remakes the sample scans: `python data_samples/make.py`."""

from pathlib import Path

import geoscale as gs

SAMPLES = Path(__file__).parent

if __name__ == "__main__":
    for name, scan in gs.synthetic.sample_pile().items():
        gs.write(SAMPLES / name, scan, single=True)
