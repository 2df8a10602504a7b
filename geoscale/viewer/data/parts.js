// The clouds, meshes and sensors of a scene, from what encoding.py wrote.

// The length of a sensor's symbol, in the scene's radius.
const SENSOR = 0.06;
// A part gives way to others by this many times the colours' limit...
const SETBACK = 2;
// ...and by no less and no more than these shares of the scene's radius.
const SETBACKS = [0.005, 0.04];

/** The inverse of `_packed` in encoding.py. */
function unpacked({ width, bytes }) {
  const text = atob(bytes);
  const deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const planes = THREE.unzlibSync(deflated);
  const count = planes.length / 4;
  const numbers = new Int32Array(count);
  for (let i = 0; i < count; i++) {
    let folded = 0;
    for (let plane = 0; plane < 4; plane++) folded |= planes[plane * count + i] << (8 * plane);
    numbers[i] = ((folded >>> 1) ^ -(folded & 1)) + (i < width ? 0 : numbers[i - width]);
  }
  return numbers;
}

/** Places are in the scene's radius, and deviations in the colours' limit. */
function geometryOf(arrays, { steps, scale }) {
  const geometry = new THREE.BufferGeometry();
  const units = { position: 1 / steps, radius: 16 / steps, deviation: 1 / scale?.steps };
  for (const [name, packed] of Object.entries(arrays)) {
    const numbers = unpacked(packed);
    if (name === "faces") {
      geometry.setIndex(new THREE.BufferAttribute(new Uint32Array(numbers), 1));
    } else {
      const unit = units[name] ?? 1;
      const values = new Float32Array(numbers).map((value) => value * unit);
      geometry.setAttribute(name, new THREE.BufferAttribute(values, packed.width));
    }
  }
  return geometry;
}

function rampOf(scale) {
  const colors = scale?.ramp ?? [[0, 0, 0]];
  const bytes = new Uint8Array(colors.flatMap((rgb) => [...rgb, 255]));
  return Object.assign(new THREE.DataTexture(bytes, colors.length, 1), { needsUpdate: true });
}

/** A pyramid along the line of sight, or an octahedron for a sensor that looked all round. */
function symbolOf(sensor, tint) {
  const sight = vector(sensor.sight);
  const isOneWay = sight.length() > 0;
  const ring = isOneWay
    ? [
        [0.5, 0.4, 1],
        [-0.5, 0.4, 1],
        [-0.5, -0.4, 1],
        [0.5, -0.4, 1],
      ]
    : [
        [0.3, 0, 0],
        [0, 0, 0.3],
        [-0.3, 0, 0],
        [0, 0, -0.3],
      ];
  const tips = isOneWay
    ? [[0, 0, 0]]
    : [
        [0, 0.4, 0],
        [0, -0.4, 0],
      ];
  const ends = ring.flatMap((corner, i) =>
    [ring[(i + 1) % 4], ...tips].flatMap((other) => [...corner, ...other]),
  );
  const geometry = new THREE.BufferGeometry();
  geometry.setAttribute("position", new THREE.BufferAttribute(new Float32Array(ends), 3));
  const color = cssColor(tint.map((value) => 0.65 * value));
  const symbol = new THREE.LineSegments(geometry, new THREE.LineBasicMaterial({ color }));
  if (isOneWay) symbol.lookAt(sight);
  symbol.position.set(...sensor.place);
  symbol.scale.setScalar(SENSOR * Math.max(1, symbol.position.length()));
  return symbol;
}

/** A cloud or a mesh. Its role is explained in parts.py. */
class Part {
  constructor({ name, tint, visible, role, sensor, arrays }, data, shared) {
    Object.assign(this, { name, tint, role, sensor, startsVisible: visible });
    const geometry = geometryOf(arrays, data);
    this.attributes = geometry.attributes;
    this.faces = geometry.index?.array;
    const setback = (SETBACK * (data.scale?.limit ?? 0)) / data.radius;
    this.fullSetback = Math.min(Math.max(setback, SETBACKS[0]), SETBACKS[1]);
    this.uniforms = {
      ...shared,
      tint: { value: vector(tint) },
      paint: { value: PAINTS.tint },
      setback: { value: 0 },
      isHatched: { value: false },
      isOneSided: { value: role === "measured" },
    };
    const material = new THREE.ShaderMaterial({
      defines: { FACES: Boolean(arrays.faces), RADIUS: Boolean(arrays.radius) },
      uniforms: this.uniforms,
      vertexShader: VERTEX,
      fragmentShader: FRAGMENT,
      side: THREE.DoubleSide,
    });
    this.object = new (arrays.faces ? THREE.Mesh : THREE.Points)(geometry, material);
    this.symbol = sensor && symbolOf(sensor, tint);
  }

  /** Choose its colours and its depth, for a colouring and whether it is alone in the view. */
  paint(coloring, isAlone) {
    const { attributes, uniforms, role } = this;
    const isGrey = coloring === "deviations" && role === "reference";
    uniforms.paint.value = PAINTS.tint;
    if (attributes.own && (coloring === "colors" || role === "backdrop"))
      uniforms.paint.value = PAINTS.own;
    if (attributes.deviation && coloring === "deviations") uniforms.paint.value = PAINTS.deviation;
    uniforms.tint.value.set(...(isGrey ? UNKNOWN : this.tint));
    uniforms.isHatched.value = role === "nominal" && !isAlone;
    uniforms.setback.value = 0;
    if (isGrey || (role === "backdrop" && !isAlone)) uniforms.setback.value = this.fullSetback;
    if (uniforms.isHatched.value) uniforms.setback.value = -this.fullSetback;
  }

  /** The one colour that it is drawn in, if it has one now. */
  get color() {
    return this.uniforms.paint.value === PAINTS.tint ? this.uniforms.tint.value.toArray() : null;
  }
}
