// The controls beside a view. They are a form, which holds all the settings: no control changes
// another, and resetting the form resets them all.

const HIDINGS = [
  [0, "Nothing"],
  [1, "Backs, to look into a room"],
  [-1, "Fronts"],
];
const HINTS = {
  mouse:
    "Click to pick a point, and another to measure · drag to turn · right-drag to move · " +
    "scroll to zoom, after a click · double-click to centre",
  keys: "Keys: arrows turn · Shift and arrows move · + and − zoom · Enter picks · Esc clears",
  touch:
    "Tap to pick a point, and another to measure. After a tap, one finger turns, and two zoom and move.",
};

function addChoice(parent, label, choices, chosen) {
  const select = add(add(parent, "label", {}, label), "select", { ariaLabel: label });
  for (const [value, text] of choices)
    add(select, "option", { value, defaultSelected: value === chosen }, text);
  return select;
}

function addSwitch(parent, text, defaultChecked) {
  const label = add(parent, "label", { className: "switch" });
  const box = add(label, "input", { type: "checkbox", defaultChecked, ariaLabel: text });
  splitName(add(label, "span", { className: "name" }, text));
  return box;
}

class Panel {
  constructor(element, stage) {
    this.stage = stage;
    this.visits = 0;
    this.addCaption(element);
    this.form = add(element, "form", { className: "panel", autocomplete: "off" });
    this.addButtons();
    this.addParts();
    this.addSettings();
    this.form.addEventListener("input", (event) => this.changed(event.target));
    this.reset();
  }

  addCaption(element) {
    const {
      data: { scale },
      parts,
      frame,
    } = this.stage;
    const caption = add(element, "div", { className: "caption" });
    this.legend = scale && addLegend(caption, scale, parts, frame.unit);
    const hint = add(caption, "div", { className: "hint" });
    this.printedCut = add(hint, "div", { className: "printed" });
    for (const [className, text] of Object.entries(HINTS)) add(hint, "div", { className }, text);
  }

  addButtons() {
    const { stage } = this;
    const sensors = stage.parts.flatMap((part) => part.sensor ?? []);
    const eyes = sensors.length ? sensors : [{ place: [0, 0, 0], sight: [0, 0, 0] }];
    const row = add(this.form, "div", { className: "buttons" });
    const addButton = (text, onclick, ariaLabel = text) =>
      add(row, "button", { type: "button", onclick, ariaLabel }, text);
    addButton("Reset", () => this.reset());
    addButton("Top", () => stage.lookAlong([0, -1, -1e-5]));
    addButton("+", () => stage.camera.zoom(1), "Zoom in");
    addButton("−", () => stage.camera.zoom(-1), "Zoom out");
    addButton(sensors.length ? "From a sensor" : "From inside", () =>
      stage.lookFrom(eyes[this.visits++ % eyes.length]),
    );
  }

  addParts() {
    const { parts } = this.stage;
    const list = add(this.form, "fieldset", { className: "parts" });
    add(list, "legend", {}, "Show");
    const scans = parts.filter((part) => part.role === "scan");
    this.scans = [];
    this.boxes = parts.map((part) => {
      if (part === scans[0] && scans.length > 1) {
        this.all = addSwitch(list, "All scans", part.startsVisible);
        this.all.parentElement.classList.add("all");
      }
      const box = addSwitch(list, part.name, part.startsVisible);
      box.after(add(list, "i", { className: "swatch" }));
      if (part.role === "scan") this.scans.push(box);
      return box;
    });
  }

  addSettings() {
    const { data, parts } = this.stage;
    const settings = add(this.form, "div", { className: "settings" });
    const colorings = [
      parts.some((part) => part.attributes.own) && ["colors", "Own colours"],
      ["tints", "One for each"],
      data.scale && ["deviations", "Deviation"],
    ];
    this.coloring = addChoice(settings, "Colour", colorings.filter(Boolean), data.coloring);
    this.hiding = addChoice(settings, "Hide", HIDINGS, data.isScene ? 1 : 0);
    const label = add(settings, "label", {}, "Cut off the top ");
    this.cutHeight = add(label, "span", { className: "cut" });
    const range = {
      type: "range",
      min: -1,
      max: 1,
      step: 0.005,
      defaultValue: 1,
      ariaLabel: "Cut off the top",
    };
    this.cut = add(label, "input", range);
    this.top = addChoice(
      settings,
      "Side on top",
      Object.keys(TOPS).map((side) => [side, side]),
      "As found",
    );
    const sensors = parts.flatMap((part) => part.sensor ?? []);
    const isInferred = sensors.some((sensor) => sensor.isInferred);
    const text = isInferred ? "Sensors, as inferred" : "Sensors";
    this.sensors = sensors.length ? addSwitch(settings, text, data.isScene && !isInferred) : null;
    this.numbers = data.markers.length ? addSwitch(settings, "Numbers", data.isNumbered) : null;
  }

  changed(control) {
    const { stage } = this;
    if (control === this.all) for (const box of this.scans) box.checked = this.all.checked;
    this.apply();
    if (control === this.top) stage.lookAlong(stage.data.forward);
    if (control === this.sensors && control.checked && !stage.camera.isInside) {
      stage.lookAlong(stage.camera.forward, true);
    }
  }

  reset() {
    this.form.reset();
    this.visits = 0;
    this.apply();
    this.stage.clear();
    this.stage.lookAlong(this.stage.data.forward);
  }

  apply() {
    const { stage, all, scans } = this;
    stage.apply({
      coloring: this.coloring.value,
      hiding: Number(this.hiding.value),
      cut: Number(this.cut.value),
      top: this.top.value,
      sensors: this.sensors?.checked,
      numbers: this.numbers?.checked,
      visible: this.boxes.map((box) => box.checked),
    });
    if (this.legend) this.legend.hidden = this.coloring.value !== "deviations";
    this.cutHeight.textContent = this.cut.ariaValueText = stage.cutText;
    this.printedCut.textContent = stage.cutText && `Cut off at ${stage.cutText}`;
    // A swatch is the colour that its part has now, and is an empty ring if that has many.
    stage.parts.forEach(({ color }, i) => {
      const swatch = this.boxes[i].nextSibling;
      swatch.style.background = color ? cssColor(color) : "none";
      swatch.classList.toggle("many", !color);
    });
    if (!all) return;
    all.checked = scans.every((box) => box.checked);
    all.indeterminate = !all.checked && scans.some((box) => box.checked);
  }
}
