// What is drawn over the picture: balloons, picked points, the axes and the scale bar.
// Lengths here are in the picture's pixels.

// A balloon's radius, and the distances from its place at which it may stand.
const BALLOON = 12;
const LEADERS = [34, 62, 90];
// The directions in which it may stand, in eighths of a turn clockwise from the right.
const BEARINGS = [7, 5, 1, 3, 6, 0, 4, 2];
// More balloons than this would hide the picture.
const MOST_BALLOONS = 120;
// The length of an axis, and the most that the scale bar may have.
const AXIS = 26;
const LONGEST_BAR = 130;
const AXIS_COLORS = { x: "#c62828", y: "#2e7d32", z: "#1565c0" };

/** Each is { label, status, pixel, isBehind, isChosen }. The first get the free places. */
function drawBalloons(svg, markers, { width, height }, choose) {
  const taken = [];
  const isInView = ([x, y], margin) => Math.min(x, y, width - x, height - y) >= margin;
  const gap = ([x, y], [otherX, otherY]) => Math.hypot(x - otherX, y - otherY);
  const shown = markers.filter(({ pixel }) => pixel && isInView(pixel, 0)).slice(0, MOST_BALLOONS);
  const leaders = addShape(svg, "g", { class: "leaders" });
  for (const { label, status, pixel, isBehind, isChosen } of shown) {
    const half = Math.max(BALLOON, 4 * label.length + 4);
    const isFree = (centre) =>
      isInView(centre, half) &&
      taken.every((other) => gap(centre, other.centre) > half + other.half + 2) &&
      shown.every((other) => gap(centre, other.pixel) > half);
    const centre = placesRound(pixel).find(isFree);
    addShape(leaders, "circle", {
      cx: pixel[0],
      cy: pixel[1],
      r: 2.5,
      opacity: isBehind ? 0.4 : 1,
    });
    if (!centre) continue;
    taken.push({ centre, half });
    const state = `${isBehind ? "behind" : ""} ${isChosen ? "chosen" : ""}`;
    addShape(leaders, "path", { d: `M${pixel}L${centre}`, class: state });
    const balloon = addShape(svg, "g", {
      class: `balloon ${status} ${state}`,
      transform: `translate(${centre})`,
    });
    addShape(balloon, "rect", {
      x: -half,
      y: -BALLOON,
      width: 2 * half,
      height: 2 * BALLOON,
      rx: BALLOON,
    });
    addShape(balloon, "text", {}, label);
    balloon.onclick = () => choose(label);
  }
}

function placesRound([x, y]) {
  return LEADERS.flatMap((length) =>
    BEARINGS.map((eighths) => {
      const angle = (eighths * Math.PI) / 4;
      return [x + length * Math.cos(angle), y + length * Math.sin(angle)];
    }),
  );
}

/** One or two picked points, lettered, and the distance between two. */
function drawPicks(svg, pixels, distance) {
  const group = addShape(svg, "g", { class: "picks" });
  const [a, b] = pixels;
  if (a && b) {
    addShape(group, "path", { d: `M${a}L${b}` });
    addShape(group, "text", { x: (a[0] + b[0]) / 2, y: (a[1] + b[1]) / 2 - 12 }, distance);
  }
  pixels.forEach((pixel, i) => {
    if (!pixel) return;
    addShape(group, "circle", { cx: pixel[0], cy: pixel[1], r: 4 });
    addShape(group, "text", { x: pixel[0] - 12, y: pixel[1] + 12 }, "AB"[i]);
  });
}

/** The user's axes, given in the camera's frame. Those that point away are pale. */
function drawAxes(svg, directions, { height }) {
  const group = addShape(svg, "g", {
    class: "axes",
    transform: `translate(${AXIS + 20} ${height - AXIS - 20})`,
  });
  const named = directions.map((direction, i) => ({ ...direction, name: "xyz"[i] }));
  for (const { x, y, z, name } of named.sort((a, b) => a.z - b.z)) {
    const axis = addShape(group, "g", { color: AXIS_COLORS[name], opacity: z < -0.3 ? 0.55 : 1 });
    addShape(axis, "path", { d: `M0 0L${AXIS * x} ${-AXIS * y}` });
    // The letter of an axis that lies behind another stands beside it.
    const isHidden = named.some(
      (other) => other.z > z && Math.hypot(other.x - x, other.y - y) < 0.4,
    );
    addShape(axis, "text", { x: (AXIS + 9) * x + 11 * isHidden, y: -(AXIS + 9) * y }, name);
  }
}

/** A bar of 1, 2 or 5 times a power of ten of the user's unit. */
function drawScaleBar(svg, pixelSize, unit, { width, height }) {
  const longest = LONGEST_BAR * pixelSize;
  const power = 10 ** Math.floor(Math.log10(longest));
  const length = power * ([5, 2].find((factor) => factor * power <= longest) ?? 1);
  const span = length / pixelSize;
  const group = addShape(svg, "g", {
    class: "scale",
    transform: `translate(${width - 16} ${height - 14})`,
  });
  addShape(group, "path", { d: `M0 -6V0H${-span}V-6` });
  addShape(group, "text", { y: -16 }, `${rounded(length)} ${unit}`);
}
