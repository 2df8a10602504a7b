// The colour bar, and the readout of what was picked.

/** The bar says what its ends stand for, and how far beyond them the deviations go. */
function addLegend(parent, { title, limit, ticks, ramp, unknown }, parts, unit) {
  const legend = add(parent, "div", { className: "legend" });
  add(legend, "div", {}, `${title[0].toUpperCase()}${title.slice(1)} (${unit})`);
  const bar = addShape(legend, "svg", {
    class: "ramp",
    viewBox: `0 0 ${ramp.length} 1`,
    preserveAspectRatio: "none",
    "shape-rendering": "crispEdges",
  });
  ramp.forEach((rgb, x) => addShape(bar, "rect", { x, width: 2, height: 1, fill: `rgb(${rgb})` }));
  const ends = add(legend, "div", { className: "ends" });
  add(ends, "span", {}, `≤ ${rounded(-limit)}`);
  for (const tick of ticks) {
    add(ends, "span", { className: "tick" }, rounded(tick, "exceptZero")).style.left =
      `${50 + (50 * tick) / limit}%`;
  }
  add(ends, "span", {}, `≥ ${rounded(limit, "always")}`);
  const { lowest, highest, beyond, hasUnknown } = extremesOf(parts);
  const notes = add(legend, "div", { className: "notes" });
  if (beyond) {
    const share = beyond < 0.001 ? "Under 0.1" : Number((100 * beyond).toPrecision(2));
    const [from, to] = [lowest, highest].map((each) => rounded(each * limit, "exceptZero"));
    add(notes, "div", {}, `${share}% lie beyond the ends; all from ${from} to ${to}`);
  }
  if (hasUnknown) {
    const line = add(notes, "div", {}, unknown);
    line.prepend(add(line, "i", { className: "swatch" }));
    line.firstChild.style.background = cssColor(UNKNOWN);
  }
  return legend;
}

/** Of the deviations, in the colours' limit; `beyond` is the share that saturates. */
function extremesOf(parts) {
  let [lowest, highest, beyond, count, hasUnknown] = [Infinity, -Infinity, 0, 0, false];
  for (const {
    attributes: { deviation, known },
    role,
  } of parts) {
    hasUnknown ||= role === "measured" || role === "reference";
    deviation?.array.forEach((value, i) => {
      hasUnknown ||= !known.array[i];
      if (!known.array[i]) return;
      lowest = Math.min(lowest, value);
      highest = Math.max(highest, value);
      beyond += Math.abs(value) > 1;
      count += 1;
    });
  }
  return { lowest, highest, beyond: beyond / count, hasUnknown };
}

/** A line for each picked point, and one for the distance between two. */
function picksText(picks, frame, scale) {
  const points = picks.map(({ place }) => frame.point(place));
  const lines = picks.map(({ part, deviation }, i) => {
    const texts = [frame.coordinates(points[i])];
    if (Number.isFinite(deviation)) {
      const size = fixed(deviation * scale.limit, scale.limit / 100, "exceptZero");
      texts.push(`deviation ${size} ${frame.unit}`);
    } else if (part.attributes.deviation) {
      texts.push(scale.unknown);
    }
    return ["AB"[i], `${texts.join(" · ")} · on ${part.name}`];
  });
  if (picks.length < 2) return lines;
  const step = points[1].sub(points[0]);
  return [
    ...lines,
    ["Distance", `${frame.length(step.length())} · ${frame.coordinates(step, "Δ")}`],
  ];
}

/** A table's row as a line, so that it can be read beside its balloon. */
function rowText(row) {
  const [first, ...others] = [...row.cells].filter((cell) => cell.textContent);
  const texts = others.map((cell) => `${cell.dataset.column}: ${cell.textContent}`);
  return [first.textContent, texts.join(" · ")];
}
