// Making elements, and writing numbers. THREE, here and in the other scripts, is vendor/parts.js.

const vector = (values = []) => new THREE.Vector3(...values);

/** A new last child. Strings among its children become text, never markup. */
function add(parent, tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return parent.appendChild(element);
}

/** The same for SVG. */
function addShape(parent, tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return parent.appendChild(element);
}

function cssColor(rgb) {
  return `rgb(${rgb.map((value) => Math.round(255 * value)).join(",")})`;
}

/** With the decimals that show a step of the given size. */
function fixed(value, step, signDisplay = "negative") {
  const decimals = Math.min(Math.max(0, Math.ceil(-Math.log10(step) - 1e-6)), 20);
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value
    .toLocaleString("en", { ...digits, signDisplay, useGrouping: false })
    .replace("-", "−");
}

/** To three figures at most. */
function rounded(value, signDisplay = "negative") {
  const format = { maximumSignificantDigits: 3, signDisplay, useGrouping: false };
  return value.toLocaleString("en", format).replace("-", "−");
}

/** Turns the view's frame, in which the scene fills the unit ball, back into the user's. */
class UserFrame {
  constructor({ axes, centre, radius, steps, unit }) {
    this.userFromView = new THREE.Matrix3(...axes.flat()).transpose();
    this.centre = vector(centre);
    this.radius = radius;
    this.unit = unit;
    // No digit is shown that is finer than the places are stored.
    this.step = 10 ** Math.ceil(Math.log10(radius / steps));
  }

  point(place) {
    return place
      .clone()
      .applyMatrix3(this.userFromView)
      .multiplyScalar(this.radius)
      .add(this.centre);
  }

  /** A length of the user's, as text. */
  length(value) {
    return `${fixed(value, this.step)} ${this.unit}`;
  }

  /** Three lengths of the user's, as text. */
  coordinates(point, prefix = "") {
    const texts = [..."xyz"].map((axis) => `${prefix}${axis} ${fixed(point[axis], this.step)}`);
    return `${texts.join(", ")} ${this.unit}`;
  }
}
