// Draws the points `from` up to `to` of a line, with their intervals, on the scales `x` and `y`.

const BAND_OPACITY = 0.22;

function drawPoints(pen, line, from, to, x, y) {
  const pixel = (i) => x(times[line.at[i]]);
  const spacing = x(x.from + data.axis.step) - x.first;
  const observed = line.state === "observed";
  const [band, path, marks] = [new Path2D(), new Path2D(), new Path2D()];
  for (let first = from, stop = from + 1; first < to; first = stop++) {
    while (stop < to && !line.starts[stop]) stop++;
    const alone = stop - first === 1;
    for (let i = first; i < stop; i++) {
      const move = i === first ? "moveTo" : "lineTo";
      path[move](pixel(i), y(line.values[i]));
      band[move](pixel(i), y(line.upper[i]));
      if (line.anchors[i] || !(alone || spacing > (observed ? 9 : 4))) continue;
      const radius = spacing < 4 ? 0.9 : observed ? 1.8 : 2.2;
      marks.moveTo(pixel(i) + radius, y(line.values[i]));
      marks.arc(pixel(i), y(line.values[i]), radius, 0, 2 * Math.PI);
    }
    for (let i = stop - 1; i >= first; i--) band.lineTo(pixel(i), y(line.lower[i]));
    if (alone) band.rect(pixel(first) - 1, y(line.upper[first]), 2, y(line.lower[first]) - y(line.upper[first]));
  }
  Object.assign(pen, { globalAlpha: BAND_OPACITY, lineWidth: spacing > 2 ? 1.4 : 0.9, lineJoin: "round" });
  if (line.banded) pen.fill(band);
  pen.globalAlpha = 1;
  pen.stroke(path);
  // Hollow marks tell fills and forecasts from readings even without colour.
  const hollow = !observed && spacing > 4;
  if (hollow) pen.fillStyle = "white";
  pen.fill(marks);
  pen.lineWidth = 1.1;
  if (hollow) pen.stroke(marks);
}

// Where several points share a pixel, the pixel gets one stroke from their lowest value to their highest.
function drawEnvelope(pen, line, from, to, x, y) {
  const pixel = (i) => clamped(Math.floor(x(times[line.at[i]])), 0, x.last + 1);
  const layers = [[line.values, line.values, 1]];
  if (line.banded) layers.unshift([line.lower, line.upper, BAND_OPACITY]);
  for (const [lower, upper, opacity] of layers) {
    const low = new Float64Array(x.last + 2).fill(Infinity);
    const high = low.map((value) => -value);
    const reach = (at, least, most) => {
      low[at] = Math.min(low[at], least);
      high[at] = Math.max(high[at], most);
    };
    for (let i = from; i < to; i++) {
      const [at, before] = [pixel(i), i > from && !line.starts[i] ? pixel(i - 1) : pixel(i)];
      reach(at, lower[i], upper[i]);
      const between = (ends, step) => ends[i - 1] + ((ends[i] - ends[i - 1]) * (step - before)) / (at - before);
      for (let step = before; step < at; step++) {
        for (const end of [step, step + 1]) reach(step + 1, between(lower, end), between(upper, end));
      }
    }
    pen.globalAlpha = opacity;
    low.forEach((least, at) => least <= high[at] && pen.fillRect(at, y(high[at]) - 0.5, 1, y(least) - y(high[at]) + 1));
  }
}

// A cross that would lie beyond the value axis is drawn at its edge.
function drawCrosses(pen, line, from, to, x, y) {
  const crosses = new Path2D();
  for (let i = from; i < to; i++) {
    const [left, top] = [x(times[line.at[i]]) - 3, clamped(y(line.values[i]), y.last, y.first) - 3];
    crosses.addPath(new Path2D(`M${left} ${top} l6 6 m0 -6 l-6 6`));
  }
  Object.assign(pen, { globalAlpha: 1, lineWidth: 1.3 });
  pen.stroke(crosses);
}
