# # Fit a material
#
# `paint.csv` holds 1,500 noisy samples of an orange paint with a sheen and a clear coat.

import geoscale as gs
from geoscale import reflectance

samples = reflectance.read_brdf("data_samples/reflectance/paint.csv")
paint = reflectance.fit_dsbrdf(samples)
print(*paint.lobes, sep="\n")
assert len(paint.lobes) == 3
assert reflectance.log_rms(paint, samples) < 0.03
gs.plot.save(gs.plot.draw_fit("paint", samples, paint), "fit.png")

# The number of lobes was chosen from the samples: a fourth would gain nothing.

gs.plot.save(gs.plot.draw_lobes("paint", samples), "lobes.png")

# The lobes go into a small JSON file. Saved as `.binary`, they make a table that renderers read.

paint.save("paint.json")

# The fits of MERL's 100 materials come with geoscale. They fill in what few samples leave out, and
# they show where a new material lies.

space = reflectance.material_space()
print(space.nearest(paint, 3))
gs.plot.save(gs.plot.draw_space({"paint": paint}), "space.png")

few = reflectance.fit_dsbrdf(samples.subset(range(60)))
print(f"From 60 samples: log-RMS {reflectance.log_rms(few, samples):.2f} on all of them.")
assert reflectance.log_rms(few, samples) < 0.25
