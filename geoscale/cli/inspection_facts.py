"""What `geoscale inspect` prints, and what it writes as JSON and CSV."""

import csv
from collections import Counter
from io import StringIO
from typing import Any

import numpy as np

from geoscale.inspection.batch import Capability
from geoscale.inspection.checks.result import Check
from geoscale.inspection.result import (
    Inspection,
    Region,
    figures_of,
    guess_text,
    numbered_regions,
    region_text,
    signed_text,
    verdict_of,
)
from geoscale.units import length_text, unit_text

#: The columns of the CSV that come before those of the checks.
_COLUMNS = "scan verdict coverage regions peak rms noise factor reason unit guess"
#: The most regions that are printed.
_LISTED = 10


def summary_of(found: Inspection) -> list[str]:
    if not found:
        return [verdict_of(found)]
    lines = [verdict_of(found), *(f"{name.lower()}: {text}" for name, text in figures_of(found))]
    lines += [f"check {number}, {each}" for number, each in enumerate(found.checks, 1)]
    regions = numbered_regions(found)
    lines += [f"region {number}: {region_text(each)}" for number, each in regions[:_LISTED]]
    if len(regions) > _LISTED:
        lines.append(f"and {len(regions) - _LISTED} more regions")
    if any(each.may_be_fixture for each in found.regions):
        lines.append("if the part was held in a fixture, give --fixture")
    if found.gaps:
        lines.append("if the scanner dropped those points, state a coverage in a plan")
    return lines


def batch_summary(
    results: list[Inspection], names: list[str], found: tuple[Capability, ...]
) -> list[str]:
    rows = [["scan", "verdict", "seen", "checks met", "regions", "worst", "rms", ""]]
    for name, each in zip(names, results, strict=True):
        figures = [""] * 5 + [str(each.reason)]
        if each:
            figures = [
                f"{int(100 * each.coverage)}%",
                f"{sum(bool(check.passed) for check in each.checks)} of {len(each.checks)}",
                str(len(each.regions)),
                signed_text(each.regions[0].peak, each.unit) if each.regions else "",
                length_text(each.statistics.rms, each.unit, "model"),
                guess_text(each),
            ]
        rows.append([name, each.verdict, *figures])
    lines = _aligned([row[:3] + row[3 + (not found) :] for row in rows])
    if found:
        rows = [["check", "mean", "sigma", "trend a part", "Cp", "Cpk", ""]]
        for own in found:
            lengths = map(own.check.text, (own.mean, own.sigma, own.trend), (0, 1, 1))
            ratios = ("" if each is None else f"{each:.2f}" for each in (own.cp, own.cpk))
            rows.append([own.check.name, *lengths, *ratios, "drifts" * own.drifts])
        lines += ["", *_aligned(rows), ""]
    counts = Counter(each.verdict for each in results)
    return [*lines, ", ".join(f"{count} {verdict}" for verdict, count in counts.items())]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def facts_of(found: Inspection) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "scan": found._scan.name,
        "verdict": found.verdict,
        "reason": found.reason,
    }
    if not found:
        return facts
    return facts | {
        "unit": found.unit,
        "coverage": found.coverage,
        "factor": found.factor,
        "guess": guess_text(found) or None,
        "transform": found.transform.tolist(),
        "noise": found.noise,
        "resolution": found.resolution,
        "smear": found.smear,
        **found.statistics._asdict(),
        "ignored": int(found.ignored.sum()),
        "peak": found.regions[0].peak if found.regions else None,
        "regions": list(map(_region_facts, found.regions)),
        "gaps": list(map(_region_facts, found.gaps)),
        "checks": list(map(_check_facts, found.checks)),
    }


def _region_facts(region: Region) -> dict[str, Any]:
    return {
        "peak": None if np.isnan(region.peak) else region.peak,
        "area": region.area,
        "centre": region.centre.tolist(),
        "points": len(region.indices),
        "may_be_fixture": bool(region.may_be_fixture),
    }


def _check_facts(check: Check) -> dict[str, Any]:
    names = "name kind datums unit nominal limits actual uncertainty passed verdict note"
    return {name: getattr(check, name) for name in names.split()}


def capability_facts(found: Capability) -> dict[str, Any]:
    names = "mean", "sigma", "cp", "cpk", "trend", "drifts"
    identity = {"name": found.check.name, "unit": found.check.unit}
    return identity | {name: getattr(found, name) for name in names}


def table_of(parts: list[dict[str, Any]], found: tuple[Capability, ...]) -> bytes:
    """A row for each part and a column for each check, under which are that check's statistics."""
    names = [
        f"{number}. {each.check.name} [{unit_text(each.check.unit, 'model')}]"
        for number, each in enumerate(found, 1)
    ]
    writer = csv.DictWriter(text := StringIO(), [*_COLUMNS.split(), *names], extrasaction="ignore")
    writer.writeheader()
    for part in parts:
        # A spreadsheet would take a name that starts with = or the like for a formula.
        scan = "./" * (part["scan"][:1] in "=+-@\t\r\n ") + part["scan"]
        actuals = {
            name: each["actual"] for name, each in zip(names, part.get("checks", ()), strict=False)
        }
        regions = len(part["regions"]) if "regions" in part else None
        writer.writerow(part | actuals | {"scan": scan, "regions": regions})
    rows = {
        "nominal": [each.check.nominal for each in found],
        "lower limit": [(each.check.limits or [None])[0] for each in found],
        "upper limit": [(each.check.limits or [None])[-1] for each in found],
    }
    if len(parts) > 1:
        labels = "mean", "sigma", "trend", "Cp", "Cpk"
        rows |= {label: [getattr(each, label.lower()) for each in found] for label in labels}
    for label, values in rows.items() if found else ():
        writer.writerow({"scan": label} | dict(zip(names, values, strict=True)))
    # A spreadsheet reads UTF-8 as such only after a byte order mark, which ASCII does not need.
    encoding = "ascii" if text.getvalue().isascii() else "utf-8-sig"
    return text.getvalue().encode(encoding, errors="backslashreplace")
