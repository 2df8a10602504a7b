"""The one page of a batch of inspections."""

from collections import Counter
from collections.abc import Sequence

from geoscale._html import Markup
from geoscale.inspection.batch import Capability, capabilities
from geoscale.inspection.result import Inspection, findings_of, guess_text
from geoscale.plot.inspection import draw_trend
from geoscale.viewer.inspection import STATUSES, identity_of, signatures
from geoscale.viewer.parts import file_name
from geoscale.viewer.report import (
    Verdict,
    badge,
    beside,
    facts,
    figure,
    heading,
    link,
    note,
    report,
    short,
    table,
)
from geoscale.viewer.wording import counted, listed

#: The least Cpk of a process that is usually called capable.
_CAPABLE = 1.33
#: Cp and Cpk from fewer parts than this are rough.
_ENOUGH = 25


def batch_report(results: Sequence[Inspection], pages: Sequence[str] | None = None) -> str:
    """`pages` has the name of each part's own report, if those lie beside this one."""
    first = next(filter(None, results), results[0])
    blocks = [facts(identity_of(first)), heading("Parts"), _parts(results, pages)]
    trends = []
    if found := capabilities(results):
        rough = f" With fewer than {_ENOUGH} parts they are rough." * (len(results) < _ENOUGH)
        meaning = (
            "Cp and Cpk are from the standard deviation of all the parts, so a drift counts "
            f"against them. A Cpk under {_CAPABLE} is marked.{rough}"
        )
        trends = [
            figure(draw_trend(each), f"{number}. {each.check.name}")
            for number, each in enumerate(found, 1)
            if each.mean is not None
        ]
        blocks += [heading("Checks"), _checks(found), note(meaning)]
    model = file_name(first._model.surface, "their model")
    title = [f"{counted(len(results), 'part')} against ", short(model)]
    blocks += [signatures(), *[heading("Trends"), beside(*trends)] * bool(trends)]
    return report(title, _verdict(results, found), blocks)


def _verdict(results: Sequence[Inspection], found: Sequence[Capability]) -> Verdict:
    counts = Counter(each.verdict for each in results)
    headline = listed([f"{counts[verdict]} {verdict}" for verdict in STATUSES if counts[verdict]])
    details = [f"The {each.check.name} drifts." for each in found if each.drifts]
    if seen := [each.coverage for each in results if each]:
        parts = "each part" if all(results) else "each part that was measured"
        details.append(f"At least {int(100 * min(seen))}% of {parts} was seen.")
    guesses = {guess_text(each) for each in results if each} - {""}
    details += [f"{each[0].upper()}{each[1:]}." for each in sorted(guesses)]
    worst = next(
        verdict for verdict in ("failed", "refused", "undecided", "passed") if counts[verdict]
    )
    return Verdict(STATUSES[worst], f"Inspection: {headline}", " ".join(details))


def _parts(results: Sequence[Inspection], pages: Sequence[str] | None) -> Markup:
    rows = []
    for number, result in enumerate(results):
        name = file_name(result._scan, f"scan {number + 1}")
        seen, findings = "", [str(result.reason)]
        if result:
            seen = f"{int(100 * result.coverage)}%"
            faults = [f"{each.name} {each.verdict}" for each in result.checks if not each.passed]
            findings = [*findings_of(result), *faults, guess_text(result)]
        rows.append(
            (
                number + 1,
                short(name) if pages is None else link(pages[number], name),
                badge(STATUSES[result.verdict], result.verdict),
                seen,
                "; ".join(filter(None, findings)),
            )
        )
    return table(("Part", "Scan", "Result", "Seen", "Findings"), rows)


def _checks(found: Sequence[Capability]) -> Markup:
    rows = []
    for number, each in enumerate(found, 1):
        check = each.check
        cpk = "" if each.cpk is None else f"{each.cpk:.2f}"
        trend = check.text(each.trend, 1)
        rows.append(
            (
                f"{number}. {check.name}",
                check.limits_text,
                check.text(each.mean),
                check.text(each.sigma, 1),
                badge("doubt", trend) if each.drifts else trend,
                "" if each.cp is None else f"{each.cp:.2f}",
                badge("doubt", cpk) if each.cpk is not None and each.cpk < _CAPABLE else cpk,
            )
        )
    return table(("Check", "Limits", "Mean", "σ", "Trend a part", "Cp", "Cpk"), rows)
