// What every page does: long names are cut in the middle, and folded blocks are printed unfolded.

// The characters at the end of a name that are never cut: a number and a suffix.
const KEPT_END = 12;
// Of a path, the file's whole name is kept if it has no more characters than this.
const LONGEST_FILE_NAME = 26;

/** Split a name in two, of which the style sheet shortens the first where it does not fit. */
function splitName(element) {
  const letters = [...(element.title = element.textContent)];
  const fileName = letters.length - letters.lastIndexOf("/");
  const kept = letters.includes("/") && fileName <= LONGEST_FILE_NAME ? fileName : KEPT_END;
  const isLong = letters.length > kept + 4;
  const halves = isLong ? [letters.slice(0, -kept), letters.slice(-kept)] : [letters];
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
