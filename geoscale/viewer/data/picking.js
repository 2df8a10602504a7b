// Which place of which part lies under the pointer.

// A click takes a point or a mesh's corner that is within this many pixels.
const REACH = 5;
// A cloud's points lie on one surface if their depths differ by less than this many of their reaches.
const THICKNESS = 3;

/**
 * The nearest visible place along a ray, in the scene's own frame: { part, place, deviation }.
 * `sight` has the ray, `pixelSize(distance)`, and `isShown(place, normal)`.
 */
function pick(parts, sight) {
  const hits = parts.flatMap((part) => (part.faces ? hitOnMesh : hitOnCloud)(part, sight) ?? []);
  const depthOf = (hit) => hit.distance + hit.part.uniforms.setback.value;
  return hits.sort((a, b) => depthOf(a) - depthOf(b))[0];
}

/** Of the points of the foremost surface, the one that is nearest to the ray. */
function hitOnCloud(part, { ray, pixelSize, isShown }) {
  const { position, normal, radius } = part.attributes;
  const [place, arm] = [vector(), vector()];
  const near = [];
  for (let index = 0; index < position.count; index++) {
    place.fromBufferAttribute(position, index);
    const distance = arm.subVectors(place, ray.origin).dot(ray.direction);
    const miss = arm.addScaledVector(ray.direction, -distance).length();
    const size = radius?.getX(index) ?? 0;
    const reach = Math.max(size, REACH * pixelSize(distance));
    if (distance < 0 || miss > reach) continue;
    const facing = normal ? vector().fromBufferAttribute(normal, index) : vector();
    if (!isShown(place, facing)) continue;
    near.push({ index, distance, miss, reach, facing, covers: miss < size });
  }
  if (!near.length) return null;
  // A disc that is drawn under the pointer goes before a nearer one that is only beside it.
  const covering = near.filter((each) => each.covers);
  const first = (covering.length ? covering : near).reduce((a, b) =>
    b.distance < a.distance ? b : a,
  );
  const { index, distance, facing } = near
    .filter((each) => Math.abs(each.distance - first.distance) < THICKNESS * first.reach)
    .filter((each) => each.facing.dot(first.facing) >= 0)
    .reduce((a, b) => (b.miss < a.miss ? b : a));
  const deviation = deviationAt(part, [index], [1], facing.dot(ray.direction) > 0);
  return { part, distance, deviation, place: place.fromBufferAttribute(position, index) };
}

/** Where the ray first meets a face; or a corner of that face, if one is within reach. */
function hitOnMesh(part, { ray, pixelSize, isShown }) {
  const {
    faces,
    attributes: { position },
  } = part;
  const [triangle, place] = [new THREE.Triangle(), vector()];
  let first;
  for (let at = 0; at < faces.length; at += 3) {
    triangle.setFromAttributeAndIndices(position, faces[at], faces[at + 1], faces[at + 2]);
    if (!ray.intersectTriangle(triangle.a, triangle.b, triangle.c, false, place)) continue;
    const distance = place.distanceTo(ray.origin);
    if (distance > first?.distance || !isShown(place, triangle.getNormal(vector()))) continue;
    first = {
      distance,
      place: place.clone(),
      triangle: triangle.clone(),
      indices: faces.slice(at, at + 3),
    };
  }
  if (!first) return null;
  const { a, b, c } = first.triangle;
  const corner = [a, b, c].reduce((p, q) =>
    ray.distanceToPoint(q) < ray.distanceToPoint(p) ? q : p,
  );
  const taken =
    ray.distanceToPoint(corner) < REACH * pixelSize(first.distance) ? corner : first.place;
  const weights = first.triangle.getBarycoord(taken, vector()).toArray();
  const deviation = deviationAt(
    part,
    first.indices,
    weights,
    !first.triangle.isFrontFacing(ray.direction),
  );
  return { part, distance: first.distance, deviation, place: taken };
}

/** In the colours' limit, between some points; NaN where the view is grey. */
function deviationAt({ attributes: { deviation, known }, role }, indices, weights, isBack) {
  if (!deviation || (isBack && role === "measured")) return NaN;
  const mean = (values) =>
    weights.reduce((sum, weight, i) => sum + weight * values.getX(indices[i]), 0);
  return mean(known) > 0.5 ? mean(deviation) / mean(known) : NaN;
}
