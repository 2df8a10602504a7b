// A scene on its canvas: what the settings show of it, and what the user has picked and chosen.

// Where the guess at up is wrong: the quarter turns about x and z that put another side on top.
const TOPS = {
  "As found": [0, 0],
  Bottom: [2, 0],
  Front: [-1, 0],
  Back: [1, 0],
  Left: [0, -1],
  Right: [0, 1],
};
// A press that moves by fewer pixels than this is a click.
const CLICK = 5;
// Zoomed in beyond this, the view turns about the surface at its middle.
const CLOSE_UP = 2.5;
// A direction is one of the user's axes if it has this cosine with it.
const ALONG_AXIS = 1 - 1e-7;
// The width and height of a printed view, as in view.css, and its dots to the pixel.
const PRINTED = [720, 450, 2.5];

// Browsers allow few WebGL contexts, so all the views of a page draw with one.
let renderer;

class Stage {
  constructor(element, data, rows) {
    renderer ??= new THREE.WebGLRenderer({ alpha: true, antialias: true });
    this.data = data;
    this.rows = rows;
    this.frame = new UserFrame(data);
    this.picks = [];
    this.chosen = null;
    this.uniforms = {
      cut: { value: 0 },
      hiding: { value: 0 },
      pixels: { value: 1 },
      ramp: { value: rampOf(data.scale) },
    };
    this.parts = data.parts.map((part) => new Part(part, data, this.uniforms));
    this.scene = new THREE.Scene();
    this.scene.add(
      ...this.parts.flatMap(({ object, symbol }) => (symbol ? [object, symbol] : object)),
    );

    this.area = add(element, "div", { className: "stage" });
    this.canvas = add(this.area, "canvas", {
      tabIndex: 0,
      role: "application",
      ariaLabel: "3D view",
    });
    this.overlay = addShape(this.area, "svg", { class: "overlay" });
    this.readout = add(this.area, "div", { className: "readout", role: "status" });
    this.camera = new Camera(this.canvas, () => this.redraw());
    this.listen();
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  listen() {
    const { canvas, camera } = this;
    let pressed;
    canvas.addEventListener(
      "pointerdown",
      (event) => {
        pressed = event;
        const middle =
          !camera.isInside && camera.outside.zoom > CLOSE_UP && this.hitAt(...this.middle);
        if (middle) camera.pivotAtDepthOf(this.turned(middle.place));
      },
      { capture: true },
    );
    canvas.addEventListener("click", (event) => {
      canvas.focus({ preventScroll: true });
      const moved = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY);
      if (moved > CLICK || event.detail > 1) return;
      this.picksBefore = this.picks;
      this.pickAt(...this.pixelOf(event));
    });
    canvas.addEventListener("dblclick", (event) => {
      const hit = this.hitAt(...this.pixelOf(event));
      this.setPicks(this.picksBefore ?? []);
      if (hit) camera.centreOn(this.turned(hit.place));
    });
    canvas.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key === "Enter") this.pickAt(...this.middle);
      else if (event.key === "Escape") this.clear();
      else if (!camera.press(event)) return;
      event.preventDefault();
    });
    // The wheel scrolls a page that can scroll, until its view is clicked.
    this.area.addEventListener(
      "wheel",
      (event) => {
        const canScroll = document.documentElement.scrollHeight > innerHeight;
        if (canScroll && document.activeElement !== canvas) event.stopPropagation();
      },
      { capture: true, passive: true },
    );
  }

  get middle() {
    return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
  }

  pixelOf({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  /** A vector of the scene's, in the frame that has the chosen side on top. */
  turned(values) {
    return vector(values).applyQuaternion(this.scene.quaternion);
  }

  /** Take on what the panel is set to. The cut is a share of the height, from −1 to 1. */
  apply(settings) {
    const { coloring, hiding, cut, top, visible } = (this.settings = settings);
    const [x, z] = TOPS[top];
    this.scene.rotation.set((x * Math.PI) / 2, 0, (z * Math.PI) / 2);
    this.halfHeight = Math.abs(this.turned(this.data.halves).y);
    this.uniforms.hiding.value = hiding;
    this.uniforms.cut.value = cut < 1 ? cut * this.halfHeight : 1e30;
    this.parts.forEach((part, i) => {
      part.object.visible = visible[i];
      part.paint(
        coloring,
        visible.every((isOn, other) => other === i || !isOn),
      );
    });
    this.redraw();
  }

  /** As one of the user's coordinates, if one points up. */
  get cutText() {
    const {
      frame,
      uniforms: { cut },
    } = this;
    if (this.settings.cut >= 1) return "";
    const up = vector([0, 1, 0]).applyQuaternion(this.scene.quaternion.clone().invert());
    const direction = up.clone().applyMatrix3(frame.userFromView);
    const axis = [..."xyz"].find((name) => Math.abs(direction[name]) > ALONG_AXIS);
    if (axis) return `${axis} = ${frame.length(frame.point(up.multiplyScalar(cut.value))[axis])}`;
    return `${frame.length((cut.value + this.halfHeight) * frame.radius)} above the bottom`;
  }

  /** Look along a direction, so that the scene, and the sensors if asked, just fit. */
  lookAlong(direction, withSensors = false) {
    const places = this.data.outline.map((place) => this.turned(place));
    for (const { symbol } of withSensors ? this.parts : []) {
      if (symbol) places.push(this.turned(symbol.position).multiplyScalar(1 + 2 * SENSOR));
    }
    this.camera.frame(vector(direction), places);
  }

  lookFrom({ place, sight }) {
    const eye = this.turned(place);
    const isOneWay = sight.some(Boolean);
    if (this.data.isScene || eye.length() < 1) {
      this.camera.standAt(eye, isOneWay ? this.turned(sight) : vector([0, 0, -1]));
    } else {
      this.lookAlong(isOneWay ? this.turned(sight) : eye.negate());
    }
  }

  hitAt(x, y) {
    const {
      camera,
      canvas,
      uniforms: { cut, hiding },
    } = this;
    camera.fit(canvas.clientWidth, canvas.clientHeight);
    const ray = camera.rayThrough(x, y);
    const back = this.scene.quaternion.clone().invert();
    ray.origin.applyQuaternion(back);
    ray.direction.applyQuaternion(back);
    const isShown = (place, normal) =>
      this.turned(place).y <= cut.value && normal.dot(ray.direction) * hiding.value <= 0;
    const solid = this.parts.filter(
      (part) => part.object.visible && !part.uniforms.isHatched.value,
    );
    return pick(solid, { ray, isShown, pixelSize: (distance) => camera.pixelSize(distance) });
  }

  /** A third point starts again, and a click on nothing clears them. */
  pickAt(x, y) {
    const hit = this.hitAt(x, y);
    if (hit) this.setPicks(this.picks.length === 1 ? [this.picks[0], hit] : [hit]);
    else this.clear();
  }

  setPicks(picks) {
    this.picks = picks;
    const lines = picksText(picks, this.frame, this.data.scale);
    if (this.chosen && !picks.length)
      lines.push(...this.rowsOf(this.chosen).slice(0, 1).map(rowText));
    this.readout.replaceChildren();
    for (const [name, text] of lines) {
      const line = add(this.readout, "div");
      add(line, "b", {}, name);
      line.append(` ${text}`);
    }
    this.redraw();
  }

  clear() {
    this.choose(null);
  }

  rowsOf(label) {
    return this.rows.filter((row) => row.dataset.marker === label);
  }

  /** Mark a balloon and its rows. */
  choose(label) {
    this.chosen = label;
    for (const row of this.rows) row.classList.toggle("chosen", row.dataset.marker === label);
    this.setPicks([]);
  }

  flyTo(label) {
    const { place, radius, normal } = this.data.markers.find((marker) => marker.label === label);
    this.choose(label);
    this.camera.flyTo(this.turned(place), radius, normal && this.turned(normal));
  }

  redraw() {
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      if (!this.isPrinting)
        this.draw(this.canvas.clientWidth, this.canvas.clientHeight, devicePixelRatio);
    });
  }

  /** The page is laid out for paper only after this, so the picture has a shape of its own. */
  drawForPrint(isPrinting) {
    this.isPrinting = isPrinting;
    if (isPrinting) this.draw(...PRINTED);
    else this.redraw();
  }

  draw(width, height, density) {
    if (!width || !height) return;
    const { camera, canvas } = this;
    canvas.width = Math.round(width * density);
    canvas.height = Math.round(height * density);
    camera.fit(width, height);
    this.uniforms.pixels.value = canvas.height;
    for (const { symbol } of this.parts.filter((part) => part.symbol)) {
      // A symbol that the eye stands in would be lines across the picture.
      const isAtEye =
        camera.isInside &&
        this.turned(symbol.position).distanceTo(camera.lens.position) < 2 * symbol.scale.x;
      symbol.visible = this.settings.sensors && !isAtEye;
    }
    const shared = renderer.domElement;
    if (shared.width !== canvas.width || shared.height !== canvas.height) {
      renderer.setSize(canvas.width, canvas.height, false);
    }
    renderer.render(this.scene, camera.lens);
    canvas.getContext("2d").drawImage(shared, 0, 0);
    this.drawOverlay();
  }

  drawOverlay() {
    const { camera, overlay, frame, data, picks } = this;
    overlay.replaceChildren();
    overlay.setAttribute("viewBox", `0 0 ${camera.width} ${camera.height}`);
    const markers = data.markers.map(({ label, status, place, normal }) => ({
      label,
      status,
      pixel: camera.pixelOf(this.turned(place)),
      isBehind: normal && this.turned(normal).dot(camera.forward) > 0,
      isChosen: label === this.chosen,
    }));
    const shown = markers.filter((marker) => this.settings.numbers || marker.isChosen);
    drawBalloons(
      overlay,
      shown.sort((a, b) => b.isChosen - a.isChosen),
      camera,
      (label) => this.choose(label),
    );
    const distance =
      picks[1] && frame.length(picks[1].place.distanceTo(picks[0].place) * frame.radius);
    drawPicks(
      overlay,
      picks.map(({ place }) => camera.pixelOf(this.turned(place))),
      distance,
    );
    const axes = [0, 1, 2].map((axis) => this.turned(data.axes.map((row) => row[axis])));
    drawAxes(
      overlay,
      axes.map((axis) => axis.transformDirection(camera.lens.matrixWorldInverse)),
      camera,
    );
    if (!camera.isInside)
      drawScaleBar(overlay, camera.pixelSize() * frame.radius, frame.unit, camera);
    addShape(overlay, "path", {
      class: "sight",
      d: `M${camera.width / 2 - 8} ${camera.height / 2}h16m-8 -8v16`,
    });
  }
}
