// The camera, and how the pointer and the keys move it. From outside there is no perspective, so
// that one scale bar holds for the whole picture. Within a scene there is.

// The field of view within a scene, in degrees.
const INSIDE = 70;
// Within a scene the pivot is this far ahead, in the scene's radius, so that dragging turns the head.
const NECK = 0.03;
// Within a scene, zooming by a factor of e walks this far, in the scene's radius.
const STRIDE = 0.6;
// From outside, what lies within this many of the scene's radii of the pivot is drawn.
const DEPTH = 60;
// The room that is left round the scene, and round a marker, as factors.
const AROUND_SCENE = 1.12;
const AROUND_MARKER = 2.2;
// The least half height of the view of a marker, in the scene's radius.
const CLOSEST = 0.08;
// A marker is seen off its normal by this slope, so that its relief shows.
const SLANT = 0.45;
// The milliseconds that a flight takes.
const FLIGHT = 450;
// What one press of a key does: radians, pixels, and a factor.
const KEY_TURN = Math.PI / 18;
const KEY_MOVE = 30;
const KEY_ZOOM = 1.25;
// Each arrow key's way, to the left and up.
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

class Camera {
  constructor(canvas, redraw) {
    this.outside = new THREE.OrthographicCamera(-1, 1, 1, -1, -DEPTH, DEPTH);
    this.inside = new THREE.PerspectiveCamera(INSIDE, 1, 1e-3, 100);
    this.redraw = redraw;
    // The places that the view is kept fitted to, until the user moves it.
    this.framed = null;
    this.controls = new THREE.OrbitControls(this.outside, canvas);
    this.controls.zoomSpeed = 2;
    this.controls.addEventListener("change", () => this.moved());
  }

  get lens() {
    return this.controls.object;
  }

  get isInside() {
    return this.lens === this.inside;
  }

  get forward() {
    return this.lens.getWorldDirection(vector());
  }

  moved() {
    if (this.isInside) this.walk();
    if (!this.isPlacing) this.framed = this.flight = null;
    this.redraw();
  }

  /** Zooming brought the eye nearer to the pivot. Make that a step forward for both. */
  walk() {
    const { lens, forward, controls } = this;
    const distance = controls.getDistance();
    lens.position.addScaledVector(forward, distance - NECK + STRIDE * Math.log(NECK / distance));
    controls.target.copy(lens.position).addScaledVector(forward, NECK);
  }

  place(lens, target, forward) {
    const { controls } = this;
    controls.object = lens;
    controls.zoomToCursor = !this.isInside;
    controls.panSpeed = this.isInside ? STRIDE / NECK / 2 : 1;
    controls.target.copy(target);
    lens.position.copy(target).addScaledVector(forward, this.isInside ? -NECK : -1);
    this.isPlacing = true;
    controls.update();
    this.isPlacing = false;
    this.framed = this.flight = null;
    this.redraw();
  }

  /** From outside, so that the places just fit whatever the shape of the view. */
  frame(forward, places) {
    this.place(this.outside, vector(), forward.clone().normalize());
    const turn = this.lens.quaternion.clone();
    const seen = places.map((place) => place.clone().applyQuaternion(turn.clone().invert()));
    const [low, high] = ["min", "max"].map((end) =>
      seen.reduce((a, b) => a[end](b), seen[0].clone()),
    );
    this.place(this.outside, low.lerp(high, 0.5).setZ(0).applyQuaternion(turn), this.forward);
    this.framed = places;
  }

  standAt(eye, sight) {
    this.place(this.inside, eye.clone().addScaledVector(sight, NECK), sight);
  }

  centreOn(place) {
    if (this.isInside)
      this.standAt(this.lens.position, place.clone().sub(this.lens.position).normalize());
    else this.place(this.outside, place, this.forward);
  }

  /** From outside, turn about another depth. The picture stays as it is. */
  pivotAtDepthOf(place) {
    const { forward, controls } = this;
    const depth = place.clone().sub(controls.target).dot(forward);
    this.place(this.outside, controls.target.clone().addScaledVector(forward, depth), forward);
  }

  flyTo(place, radius, normal) {
    const start = {
      target: this.controls.target.clone(),
      forward: this.forward,
      zoom: this.outside.zoom,
    };
    const forward = normal ? slanted(normal, start.forward) : start.forward;
    const zoom = Math.min(1, this.outside.right) / Math.max(AROUND_MARKER * radius, CLOSEST);
    const isInstant = matchMedia("(prefers-reduced-motion)").matches;
    const began = performance.now();
    const step = () => {
      const time = isInstant ? 1 : Math.min((performance.now() - began) / FLIGHT, 1);
      const along = time * time * (3 - 2 * time);
      this.outside.zoom = start.zoom * (zoom / start.zoom) ** along;
      const sight = start.forward.clone().lerp(forward, along).normalize();
      this.place(this.outside, start.target.clone().lerp(place, along), sight);
      if (time === 1) return;
      this.flight = step;
      requestAnimationFrame(() => this.flight === step && step());
    };
    step();
  }

  zoom(steps) {
    this.controls.dollyIn(KEY_ZOOM ** -steps);
  }

  /** The arrows do what dragging that way does. Returns whether the key is one of ours. */
  press({ key, shiftKey }) {
    const { controls } = this;
    if (key in ARROWS) {
      const [left, up] = ARROWS[key];
      if (shiftKey)
        controls.pan(-left * KEY_MOVE * controls.panSpeed, -up * KEY_MOVE * controls.panSpeed);
      else if (left) controls.rotateLeft(-left * KEY_TURN);
      else controls.rotateUp(-up * KEY_TURN);
    } else if (key === "+" || key === "=") this.zoom(1);
    else if (key === "-" || key === "_") this.zoom(-1);
    else return false;
    return true;
  }

  /** Get ready to draw a picture of some size. */
  fit(width, height) {
    const { outside, inside, lens } = this;
    const aspect = width / height;
    Object.assign(this, { width, height });
    Object.assign(outside, { left: -aspect, right: aspect });
    inside.aspect = aspect;
    lens.updateMatrixWorld();
    if (this.framed) {
      const seen = this.framed.map((place) => place.clone().applyMatrix4(lens.matrixWorldInverse));
      const half = Math.max(...seen.flatMap(({ x, y }) => [Math.abs(x) / aspect, Math.abs(y)]));
      outside.zoom = 1 / (AROUND_SCENE * half || 1);
    }
    lens.updateProjectionMatrix();
  }

  /** Where a place is in the picture, from its top left; null if it is behind the eye. */
  pixelOf(place) {
    const { x, y, z } = place.clone().project(this.lens);
    return Math.abs(z) > 1 ? null : [((1 + x) * this.width) / 2, ((1 - y) * this.height) / 2];
  }

  rayThrough(x, y) {
    const [near, far] = [-1, 1].map((z) =>
      vector([(2 * x) / this.width - 1, 1 - (2 * y) / this.height, z]).unproject(this.lens),
    );
    return new THREE.Ray(near, far.sub(near).normalize());
  }

  /** The length that a pixel spans, at some distance along a ray. */
  pixelSize(distance = 1) {
    return (
      ((this.isInside ? distance : 1) * 2) / (this.lens.projectionMatrix.elements[5] * this.height)
    );
  }
}

/** A line of sight onto a surface that leans towards the present one, and a little from above. */
function slanted(normal, forward) {
  const lean = forward
    .clone()
    .add(vector([0, -0.1, 0]))
    .projectOnPlane(normal);
  return lean.setLength(SLANT).sub(normal).normalize();
}
