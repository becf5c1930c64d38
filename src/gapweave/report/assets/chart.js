// One column of one group.

const CHART = { left: 66, right: 18, top: 6, axis: 34, foot: 6 };
const BAND_OPACITY = 0.22;

class Chart {
  constructor(column, group, explorer) {
    const [first, stop] = data.offsets.slice(group, group + 2);
    const own = (at) => [first, stop].map((edge) => firstIndex(0, at.length, (i) => at[i] >= edge));
    const title = [data.groups[group], column.name].filter(Boolean).join(" · ");
    this.extent = [times[first] - data.axis.step / 2, times[stop - 1] + data.axis.step / 2];
    // Readings come last, so that no fill hides one.
    this.lines = ["forecast", "filled", "observed"].map((state) => ({
      state,
      ...column.lines[state],
      own: own(column.lines[state].at),
    }));
    this.gaps = Object.entries(column.spans).flatMap(([state, spans]) => {
      const [from, to] = own(spans.first);
      return Array.from(spans.cells.slice(from, to), (cells, i) => ({
        state,
        cells,
        share: cells / (cells + spans.between[from + i]),
        from: times[spans.first[from + i]] - data.axis.step / 2,
        to: times[spans.last[from + i]] + data.axis.step / 2,
      }));
    });
    this.gaps.sort((a, b) => a.from - b.from);

    const caption = Object.entries(column.counts)
      .filter(([state, counts]) => counts[group] || state === "observed")
      .map(([state, counts]) => `${numberText(counts[group])} ${data.names[state]}`)
      .join(", ");
    this.canvas = element("canvas", {
      role: "img",
      ariaLabel: `Chart of ${title}`,
      ondblclick: () => explorer.zoom(null),
    });
    const heading = [element("b", {}, title), element("span", {}, caption), ...this.shortcuts(explorer)];
    this.figure = element("figure", {}, element("figcaption", {}, ...heading), this.canvas);
    listen(this.canvas, {
      tip: (x) => this.tip(x),
      drag: (left, right) => explorer.zoom([this.x.invert(left), this.x.invert(right)]),
    });
  }

  shortcuts(explorer) {
    const button = (text, find, ariaLabel = text) => {
      const onclick = () => {
        const { from, to } = find();
        const context = Math.max(1.5 * (to - from), 24 * data.axis.step);
        this.visited = (from + to) / 2;
        explorer.zoom([from - context, to + context]);
        this.visitedView = explorer.view;
      };
      return element("button", { type: "button", onclick, ariaLabel }, text);
    };
    // Near the ends of the record the window cannot be centred on its gap, so the gap itself is remembered.
    const here = () =>
      explorer.view === this.visitedView ? this.visited : explorer.view ? (this.x.from + this.x.to) / 2 : NaN;
    const { at, own } = this.lines[0];
    const buttons =
      own[0] < own[1] ? [button("Forecast", () => ({ from: times[at[own[0]]], to: times[at[own[1] - 1]] }))] : [];
    if (!this.gaps.length) return buttons;
    return [
      button("‹ Gap", () => this.gaps.findLast((gap) => gap.to < here()) ?? this.gaps.at(-1), "Previous gap"),
      button("Gap ›", () => this.gaps.find((gap) => gap.from > here()) ?? this.gaps[0], "Next gap"),
      button("Longest gap", () => this.gaps.reduce((longest, gap) => (gap.cells > longest.cells ? gap : longest))),
      ...buttons,
    ];
  }

  // The line's first point at or after a time.
  index(line, time) {
    return firstIndex(...line.own, (i) => times[line.at[i]] >= time);
  }

  draw(view, height) {
    const [pen, width] = prepared(this.canvas, height);
    const bottom = height - CHART.axis;
    const x = (this.x = linear(view, [CHART.left, width - CHART.right]));
    const shown = this.lines.map((line) => view.map((time) => this.index(line, time)));
    let [low, high] = [Infinity, -Infinity];
    this.lines.forEach((line, layer) => {
      for (let i = shown[layer][0]; i < shown[layer][1]; i++) {
        low = Math.min(low, line.lower[i]);
        high = Math.max(high, line.upper[i]);
      }
    });
    drawTimeAxis(pen, x, bottom);
    pen.fillRect(x.first, bottom, x.last - x.first, 0.5);
    const y = linear(padded(low, high, 0.1, 0.04), [bottom, CHART.top]);
    if (low <= high) drawValueAxis(pen, y, x.first, x.last);
    else write(pen, "No values here", (x.first + x.last) / 2, bottom / 2, "center");
    pen.rect(x.first, 0, x.last - x.first, bottom);
    pen.clip();
    this.drawGaps(pen, bottom);
    this.lines.forEach((line, layer) => {
      const [from, to] = [Math.max(shown[layer][0] - 1, line.own[0]), Math.min(shown[layer][1] + 1, line.own[1])];
      pen.fillStyle = pen.strokeStyle = data.colours[line.state];
      (to - from > 3 * width ? drawEnvelope : drawPoints)(pen, line, from, to, x, y);
    });
  }

  // As in the map, a pixel is the darker the more of its time is missing.
  drawGaps(pen, bottom) {
    const { x } = this;
    for (const state of ["filled", "empty"]) {
      const missing = new Float64Array(x.last);
      for (const gap of this.gaps) {
        if (gap.state !== state || gap.to < x.from || gap.from > x.to) continue;
        const [left, right] = [x(gap.from), x(gap.to)];
        for (let pixel = Math.max(Math.floor(left), x.first); pixel < Math.min(right, x.last); pixel++) {
          missing[pixel] += (Math.min(right, pixel + 1) - Math.max(left, pixel)) * gap.share;
        }
      }
      pen.fillStyle = data.colours[state];
      missing.forEach((share, pixel) => {
        pen.globalAlpha = gapOpacity(share);
        if (share) pen.fillRect(pixel, bottom - CHART.foot, 1, CHART.foot);
      });
    }
  }

  tip(pixel) {
    const time = this.x.invert(pixel);
    const gap = this.gaps.find((each) => each.from <= time && time <= each.to);
    const within =
      gap &&
      (gap.share < 1
        ? `among gaps of ${counted(gap.cells, "row")} in all`
        : `in a gap of ${counted(gap.cells, "row")}`);
    if (gap?.state === "empty" && gap.share === 1) return `not filled, ${within}`;
    const [nearest] = this.lines
      .flatMap((line) => [this.index(line, time) - 1, this.index(line, time)].map((i) => ({ line, i })))
      .filter(({ line, i }) => i >= line.own[0] && i < line.own[1] && !line.anchors[i])
      .map((point) => ({ ...point, distance: Math.abs(times[point.line.at[point.i]] - time) }))
      .sort((a, b) => a.distance - b.distance);
    if (!nearest || pixel < this.x.first) return "";
    const { line, i } = nearest;
    return [
      timeText(times[line.at[i]]),
      `${data.names[line.state]}: ${numberText(line.values[i])}`,
      line.banded && `${data.band}: ${numberText(line.lower[i])} to ${numberText(line.upper[i])}`,
      line.state === "filled" && within,
    ]
      .filter(Boolean)
      .join("\n");
  }
}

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
  // Hollow marks tell made values from readings without their colour.
  const hollow = !observed && spacing > 4;
  if (hollow) pen.fillStyle = "white";
  pen.fill(marks);
  pen.lineWidth = 1.1;
  if (hollow) pen.stroke(marks);
}

// With several points to a pixel, each pixel is one stroke from its lowest value to its highest.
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
