# # Use the public Stanford, UWA and MERL data
#
# None of it comes with geoscale. Each set has its own terms; Stanford's is for research only.
#
# | Set | Where | Take |
# |---|---|---|
# | Stanford | graphics.stanford.edu/data/3Dscanrep | `bunny.tar.gz`, for its scans and `bun.conf` |
# | UWA | Mian, Bennamoun and Owens | PCL has `rs1.pcd` and `chef.pcd`; OpenCV, the dinosaur |
# | MERL | merl.com/brdf | Any `.binary`, or a `.slice` of one |
#
# This script looks under `GEOSCALE_DATA`. Stanford's `.conf` lists the scans with their published
# poses, which lets the answer be checked.

import os
from pathlib import Path

import numpy as np

import geoscale as gs
from geoscale import reflectance

data = Path(os.environ["GEOSCALE_DATA"])
scans = gs.read_all(data / "range/stanford_bunny/bun.conf")
(bunny,) = gs.assemble(scans).groups
print(bunny)
assert np.allclose(scans[0].pose @ bunny.poses[1], scans[1].pose, atol=0.01)

# The copy of UWA's scene that is used here is in metres, and its dinosaur in millimetres. An
# assembled group is a model too, though there is no bunny to find.

uwa = data / "range/uwa"
models = {"chef": uwa / "chef.pcd", "dinosaur": uwa / "parasaurolophus_low_normals2.ply"}
library = gs.Library({**models, "bunny": bunny}, factors={"dinosaur": 0.001})
found = gs.recognize(gs.read(uwa / "rs1.pcd", sensor=(0, 0, 0)), library)
print(found)
assert sorted(each.name for each in found) == ["chef", "dinosaur"]

# A MERL material (Matusik, Pfister, Brand and McMillan; CC BY-SA 4.0):

measured = reflectance.read_brdf(data / "reflectance/merl_slices/gold-paint.slice")
gold = reflectance.fit_dsbrdf(measured)
assert reflectance.log_rms(gold, measured) < 0.07
gs.plot.save(gs.plot.draw_fit("gold-paint", measured, gold), "gold.png")
