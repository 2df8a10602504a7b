// Starts each view of the page, ties the tables' rows to the views' markers, and prints the views.

/** A view is unpacked when it is first needed. */
class View {
  constructor(element) {
    this.element = element;
    this.data = JSON.parse(element.querySelector("script").textContent);
    this.labels = new Set(this.data.markers.map((marker) => marker.label));
    this.rows = [];
  }

  /** Returns its stage, or null if the browser cannot draw it. */
  start() {
    const { element } = this;
    if (this.stage !== undefined) return this.stage;
    try {
      this.stage = new Stage(element, this.data, this.rows);
      new Panel(element, this.stage);
      element.classList.add("ready");
    } catch (error) {
      this.stage = null;
      element.replaceChildren(`The 3D view needs a browser with WebGL 2. ${error.message}`);
      element.classList.add("failed");
    }
    return this.stage;
  }

  tie(row) {
    this.rows.push(row);
    row.classList.add("tied");
    row.addEventListener("click", ({ target }) => {
      // Its text can still be selected, and its links and folds still open.
      if (target.closest("a, details") || (!target.closest("button") && String(getSelection())))
        return;
      const stage = this.start();
      stage?.area.scrollIntoView({ block: "nearest" });
      stage?.flyTo(row.dataset.marker);
    });
  }
}

const views = [...document.querySelectorAll(".view")].map((element) => new View(element));

for (const row of document.querySelectorAll("tr[data-marker]")) {
  const marked = views.filter((view) => view.labels.has(row.dataset.marker));
  const isAbove = (view) =>
    view.element.compareDocumentPosition(row) & Node.DOCUMENT_POSITION_FOLLOWING;
  const view = marked.findLast(isAbove) ?? marked[0];
  if (view) view.tie(row);
  else row.querySelector("button").disabled = true;
}

for (const view of views) {
  const startIfNear = (entries) => entries.some((entry) => entry.isIntersecting) && view.start();
  new IntersectionObserver(startIfNear, { rootMargin: "100%" }).observe(view.element);
}

addEventListener("beforeprint", () => views.forEach((view) => view.start()?.drawForPrint(true)));
addEventListener("afterprint", () => views.forEach((view) => view.stage?.drawForPrint(false)));
