// A picture whose light follows the pointer. Directions have x right, y up and z to the viewer.

// The hemispherical harmonics, which the normals and the albedo follow in the list of planes.
const TERMS = 9;
// How far an arrow key moves the light, as a share of the way from overhead to the horizon.
const KEY_STEP = 0.1;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const CORNERS = `#version 300 es
out vec2 place;
void main() {
  place = vec2(gl_VertexID & 1, gl_VertexID >> 1);
  gl_Position = vec4(2.0 * place.x - 1.0, 1.0 - 2.0 * place.y, 0.0, 1.0);
}`;

const RELIT = `#version 300 es
precision highp float;
uniform highp sampler2DArray planes;
uniform float weights[${TERMS}], offset;
uniform vec3 light;
uniform int mode;
in vec2 place;
out vec4 color;
vec3 plane(int number) { return texture(planes, vec3(place, number)).rgb; }
void main() {
  vec3 shown = vec3(offset), stored = plane(${TERMS});
  for (int term = 0; term < ${TERMS}; term++) shown += weights[term] * plane(term);
  vec3 normal = normalize(2.0 * stored - 1.0);
  float matte = pow(max(dot(normal, light), 0.0), 0.8);
  float gloss = pow(max(dot(normal, normalize(light + vec3(0, 0, 1))), 0.0), 60.0);
  if (mode == 1) shown = vec3(0.9 * matte);
  if (mode == 2) shown = 0.6 * shown + 0.6 * gloss;
  if (mode == 3) shown = stored;
  if (mode == 4) shown = plane(${TERMS + 1});
  color = vec4(shown * step(0.25, stored.b), 1.0);
}`;

/** The terms of an RTI file, for the cosine of a lamp's angle from overhead and its azimuth. */
function harmonics(cosine, azimuth) {
  const x = 2 * cosine - 1;
  const root = Math.sqrt(cosine - cosine ** 2);
  return [
    Math.sqrt(1 / 2),
    Math.sqrt(6) * root * Math.cos(azimuth),
    Math.sqrt(3 / 2) * x,
    Math.sqrt(6) * root * Math.sin(azimuth),
    -Math.sqrt(30) * root ** 2 * Math.cos(2 * azimuth),
    Math.sqrt(30) * x * root * Math.cos(azimuth),
    Math.sqrt(5 / 2) * (1.5 * x ** 2 - 0.5),
    Math.sqrt(30) * x * root * Math.sin(azimuth),
    -Math.sqrt(30) * root ** 2 * Math.sin(2 * azimuth),
  ].map((term) => term / Math.sqrt(Math.PI));
}

function relightingProgram(gl, images) {
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, CORNERS], [gl.FRAGMENT_SHADER, RELIT]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  const { width, height } = images[0];
  const layers = gl.TEXTURE_2D_ARRAY;
  gl.bindTexture(layers, gl.createTexture());
  gl.texStorage3D(layers, 1, gl.RGBA8, width, height, images.length);
  gl.texParameteri(layers, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
  images.forEach((image, layer) =>
    gl.texSubImage3D(layers, 0, 0, 0, layer, width, height, 1, gl.RGBA, gl.UNSIGNED_BYTE, image),
  );
  return program;
}

async function startRelighting(block) {
  const data = JSON.parse(block.querySelector("script").textContent);
  const [canvas, select, output] = ["canvas", "select", "output"].map((name) =>
    block.querySelector(name),
  );
  const images = data.planes.map((src) => Object.assign(new Image(), { src }));
  await Promise.all(images.map((image) => image.decode()));
  canvas.width = images[0].width;
  canvas.height = images[0].height;
  const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true });
  if (!gl) return void (output.textContent = "Relighting needs WebGL 2.");
  const program = relightingProgram(gl, images);
  const uniform = (name) => gl.getUniformLocation(program, name);
  let lamp = [-0.5, 0.5];

  function draw([x, y]) {
    const azimuth = Math.atan2(y, x);
    const sine = Math.min(Math.hypot(x, y), 0.995);
    const cosine = Math.sqrt(1 - sine ** 2);
    lamp = [sine * Math.cos(azimuth), sine * Math.sin(azimuth)];
    // The photographs say nothing of lamps below the lowest.
    const terms = harmonics(Math.max(cosine, data.lowest), azimuth);
    gl.uniform1fv(uniform("weights"), terms.map((term, k) => term * data.scales[k]));
    gl.uniform1f(uniform("offset"), terms.reduce((sum, term, k) => sum + term * data.offsets[k], 0));
    gl.uniform3f(uniform("light"), ...lamp, cosine);
    gl.uniform1i(uniform("mode"), select.selectedIndex);
    gl.drawArrays(gl.TRIANGLE_STRIP, 0, 4);
    output.textContent = `Light ${Math.round((Math.asin(cosine) * 180) / Math.PI)}° high`;
  }

  canvas.addEventListener("pointermove", (event) => {
    const box = canvas.getBoundingClientRect();
    const radius = Math.min(box.width, box.height) / 2;
    draw([(event.offsetX - box.width / 2) / radius, (box.height / 2 - event.offsetY) / radius]);
  });
  canvas.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    draw(lamp.map((place, axis) => place + KEY_STEP * ARROWS[event.key][axis]));
  });
  select.addEventListener("change", () => draw(lamp));
  draw(lamp);
}

document.querySelectorAll(".relighting").forEach(startRelighting);
