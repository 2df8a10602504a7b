// How a mesh's faces and a cloud's discs are coloured and lit.

// What a part is painted in.
const PAINTS = { tint: 0, own: 1, deviation: 2 };
// The grey of a place that has no deviation.
const UNKNOWN = [0.72, 0.72, 0.74];

const VARYINGS = `
  varying vec3 color, facing, place;
  varying float height, size, share, weight;`;

const VERTEX = `
  attribute float radius, deviation, known;
  attribute vec3 own;
  uniform int paint;
  uniform float pixels, setback;
  uniform vec3 tint;
  ${VARYINGS}

  void main() {
    color = paint == ${PAINTS.own} ? own / 255.0 : tint;
    share = deviation;
    weight = known;
    place = (modelViewMatrix * vec4(position, 1.0)).xyz;
    facing = normalMatrix * normal;
    height = (modelMatrix * vec4(position, 1.0)).y;
    // Along the line of sight, so that only its depth changes.
    place += setback * (isOrthographic ? vec3(0.0, 0.0, -1.0) : normalize(place));
    gl_Position = projectionMatrix * vec4(place, 1.0);
    float pixelsPerLength = 0.5 * pixels * projectionMatrix[1][1] / gl_Position.w;
    #ifdef RADIUS
      gl_PointSize = clamp(2.0 * radius * pixelsPerLength, 2.0, 0.1 * pixels);
    #else
      gl_PointSize = max(2.0, 0.008 * pixels);
    #endif
    size = 0.5 * gl_PointSize / pixelsPerLength;
  }`;

const FRAGMENT = `
  uniform mat4 projectionMatrix;
  uniform int paint;
  uniform bool isOneSided, isHatched;
  uniform float cut, hiding, pixels;
  uniform sampler2D ramp;
  ${VARYINGS}

  void main() {
    vec3 eye = isOrthographic ? vec3(0.0, 0.0, 1.0) : normalize(-place);
    #ifdef FACES
      float side = gl_FrontFacing ? 1.0 : -1.0;
      vec3 normal = cross(dFdx(place), dFdy(place));
      normal = normalize(dot(facing, facing) > 0.0 ? facing : normal / length(dFdx(place)));
    #else
      vec3 normal = dot(facing, facing) > 0.0 ? normalize(facing) : eye;
      float side = dot(facing, eye);
      side = abs(side) < 0.15 * length(facing) ? 0.0 : sign(side);
      // A point is a disc in its tangent plane, bent back so that a pixel goes to the nearest.
      vec3 offset = vec3((2.0 * gl_PointCoord - 1.0) * vec2(1.0, -1.0), 0.0);
      float cosine = dot(normal, eye);
      offset.z = -dot(normal.xy, offset.xy) * cosine / (cosine * cosine + 0.05);
      if (dot(offset, offset) > 1.0) discard;
      float depth = place.z + size * (offset.z - 0.5 * dot(offset, offset));
      vec4 projected = projectionMatrix * vec4(place.xy, depth, 1.0);
      gl_FragDepth = 0.5 + 0.5 * projected.z / projected.w;
    #endif
    if (height > cut || side * hiding < 0.0) discard;
    float line = max(1.0, floor(pixels / 350.0));
    if (isHatched && mod(floor(gl_FragCoord.x + gl_FragCoord.y), 6.0 * line) >= line) discard;
    vec3 base = color;
    #if !defined(FACES) && !defined(RADIUS)
      // Bare dots have no shading to set them off from the background.
      if (paint == ${PAINTS.tint}) base *= 0.7;
    #endif
    if (paint == ${PAINTS.deviation}) {
      bool isKnown = weight > 0.5 && !(isOneSided && side < 0.0);
      vec2 along = vec2(0.5 + 0.5 * share / max(weight, 0.5), 0.5);
      base = isKnown ? textureLod(ramp, along, 0.0).rgb : vec3(${UNKNOWN});
    }
    // A photograph's colours are shaded already, and a scale's must stay readable.
    float ambient = paint == ${PAINTS.tint} ? 0.35 : 0.62;
    float light = abs(dot(normal, normalize(eye + vec3(-0.35, 0.45, 0.0))));
    gl_FragColor = vec4(base * mix(ambient, 1.05, light) * (side < 0.0 ? 0.7 : 1.0), 1.0);
  }`;
