# # Inspect a batch of parts
#
# The flange's STEP file carries its datums and tolerances. Five parts were made in turn, and
# scanned from all round with 0.01 mm of noise. The first needs nothing but its two files.

from pathlib import Path

import geoscale as gs

model = gs.describe("data_samples/part/flange.step")
report = gs.inspect("data_samples/part/flange_1.ply", model)
print(report, *report.checks, sep="\n")
assert report.passed

# The drawing says nothing of the other faces, and the file knows nothing of your scanner. Write
# its plan out, and add both. You would do that in an editor.

gs.draft_plan(model).save("plan.toml")
text = 'revision = "C"\nsurface = 0.2\nscanner = 0.003\n' + Path("plan.toml").read_text("utf-8")
Path("plan.toml").write_text(text, "utf-8")
print(text)

# Now the batch. The bore of the last part is under size.

scans = [f"data_samples/part/flange_{number}.ply" for number in range(1, 6)]
reports = [gs.inspect(scan, model, plan="plan.toml") for scan in scans]
assert [each.verdict for each in reports] == ["passed"] * 4 + ["failed"]
print(reports[-1].checks[0])
gs.plot.save(gs.plot.draw_inspection(reports[-1]), "inspection.png")

# It was no accident. The bore has shrunk from each part to the next, as the tool wore.

bore, *others = gs.capabilities(reports)
print(bore, *others, sep="\n")
assert bore.drifts

# The four good parts can go to the customer. A part's report has its checks, and lines to sign.

gs.show(reports[0], path="flange_1.html")

# One command writes that for every part, and the batch's own page and CSV, to be printed and
# signed. It exits with 3 if a part fails.
#
#     geoscale inspect data_samples/part/flange_[1-4].ply data_samples/part/flange.step \
#         --plan plan.toml -o batch
