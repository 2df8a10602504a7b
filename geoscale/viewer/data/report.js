// What every page does: long names are cut in the middle, and folded blocks are printed unfolded.

// The characters at the end of a name that are never cut: a number and a suffix.
const KEPT_END = 12;

/** Split a name in two, of which the style sheet shortens the first where it does not fit. */
function splitName(element) {
  const letters = [...(element.title = element.textContent)];
  const isLong = letters.length > KEPT_END + 4;
  const halves = isLong ? [letters.slice(0, -KEPT_END), letters.slice(-KEPT_END)] : [letters];
  element.replaceChildren(
    ...halves.map((half) =>
      Object.assign(document.createElement("span"), { textContent: half.join("") }),
    ),
  );
}

document.querySelectorAll(".name").forEach(splitName);

addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const block of folded) block.open = true;
  addEventListener("afterprint", () => folded.forEach((block) => (block.open = false)), {
    once: true,
  });
});
