// The chart of one series, which is one column of one group.

const CHART = { left: 62, right: 12, top: 6, axis: 34, foot: 6 };
const MARK_COLOUR = "#f2c94c";
// Readings are drawn after the fills, so that no fill hides one.
const LAYERS = ["forecast", "filled", "observed"];

const edgesOf = ({ first, last }) => [first - data.axis.step / 2, last + data.axis.step / 2];

function runText(run) {
  const kind = run.reason ? `Suspect (${run.reason})` : run.share < 1 ? "Several gaps" : "Gap";
  const when = run.rows === 1 ? `at ${timeText(run.first)}` : `from ${timeText(run.first)} to ${timeText(run.last)}`;
  return `${kind} ${when}: ${[counted(run.rows, "row"), durationText(run)].filter(Boolean).join(", ")}`;
}

// `marked` is the gap or the suspect run that is shaded, and `cursor` the position in `times` whose value is shown.
class Chart {
  constructor(series, explorer) {
    const { column, group } = series;
    Object.assign(this, { series, explorer, marked: null, cursor: null });
    this.extent = edgesOf({ first: times[data.offsets[group]], last: times[data.offsets[group + 1] - 1] });
    this.lines = [...LAYERS.map((state) => lineOf(column, group, state)), suspectsOf(column, group)];
    this.gaps = gapsOf(column, group);

    const title = [data.groups[group], column.name].filter(Boolean).join(" · ");
    this.canvas = element("canvas", {
      role: "application",
      tabIndex: 0,
      ariaLabel: `Chart of ${title}. The arrow keys read its values.`,
      ondblclick: () => explorer.zoom(null),
    });
    this.readout = element("output");
    const heading = [element("b", {}, title), element("span", {}, column.captions[group]), ...this.buttons()];
    this.figure = element("figure", {}, element("figcaption", {}, ...heading), this.canvas, this.readout);
    // To the browser, something under the toolbar is already in view.
    this.figure.addEventListener("focusin", ({ target }) => {
      if (target.matches(":focus-visible")) this.figure.scrollIntoView({ block: "nearest" });
    });
    new Reader(this);
  }

  buttons() {
    const button = (text, onclick, ariaLabel = text) => element("button", { type: "button", onclick, ariaLabel }, text);
    const { column, group } = this.series;
    const [first, last, rows] = column.longest.map((part) => part[group]);
    const { at } = this.lines[0];
    return [
      rows && button("‹ Gap", () => this.mark(this.gapBeside(-1)), "Previous gap"),
      rows && button("Gap ›", () => this.mark(this.gapBeside(1)), "Next gap"),
      rows && button("Longest gap", () => this.mark({ first, last, rows })),
      at.length && button("Forecast", () => this.zoomTo({ first: times[at[0]], last: times[at.at(-1)] })),
    ].filter(Boolean);
  }

  // Returns the next gap in a direction, counted from the cursor, the marked gap or the middle of the view.
  gapBeside(direction) {
    const { view } = this.explorer;
    const inView = (time) => time >= this.x.from && time <= this.x.to;
    const here = [times[this.cursor], this.marked?.first, view ? (view[0] + view[1]) / 2 : NaN].find(inView);
    if (direction > 0) return this.gaps.find((gap) => gap.first > here) ?? this.gaps[0];
    return this.gaps.findLast((gap) => gap.last < here) ?? this.gaps.at(-1);
  }

  mark(run) {
    Object.assign(this, { marked: run, cursor: null });
    this.readout.textContent = runText(run);
    this.zoomTo(run);
  }

  zoomTo(run) {
    const [from, to] = edgesOf(run);
    const context = Math.max(to - from, 24 * data.axis.step);
    this.explorer.zoom([from - context, to + context]);
  }

  draw(view = [this.x.from, this.x.to], height = this.canvas.clientHeight) {
    const [pen, width] = prepared(this.canvas, height);
    const bottom = height - CHART.axis;
    const x = (this.x = linear(view, [CHART.left, width - CHART.right]));
    const shown = this.lines.map((line) => view.map((time) => indexAtTime(line, time)));
    const [low, high] = this.valueRange(shown);
    drawTimeAxis(pen, x, bottom);
    pen.fillRect(x.first, bottom, x.last - x.first, 0.5);
    const y = linear(padded(low, high, 0.1, 0.04), [bottom, CHART.top]);
    if (low <= high) drawValueAxis(pen, y, x.first, x.last, this.stateTicks(y));
    else write(pen, "No values here", (x.first + x.last) / 2, bottom / 2, "center");
    pen.rect(x.first, 0, x.last - x.first, bottom);
    pen.clip();
    if (this.marked) {
      const [left, right] = edgesOf(this.marked).map(x);
      Object.assign(pen, { fillStyle: MARK_COLOUR, globalAlpha: 0.3 });
      pen.fillRect(left, 0, Math.max(right - left, 2), bottom);
    }
    this.drawGaps(pen, bottom);
    this.lines.forEach((line, layer) => {
      const [from, to] = [Math.max(shown[layer][0] - 1, 0), Math.min(shown[layer][1] + 1, line.at.length)];
      pen.fillStyle = pen.strokeStyle = data.colours[line.state];
      const draw = line.state === "suspect" ? drawCrosses : to - from > 3 * width ? drawEnvelope : drawPoints;
      draw(pen, line, from, to, x, y);
    });
    if (this.cursor === null) return;
    Object.assign(pen, { fillStyle: QUIET, globalAlpha: 1 });
    pen.fillRect(Math.floor(x(times[this.cursor])), 0, 1, bottom);
  }

  // Suspect readings widen the range only so far, so that one wild value does not flatten all the others.
  valueRange(shown) {
    const ranges = [0, 1].map(() => [Infinity, -Infinity]);
    this.lines.forEach((line, layer) => {
      const range = ranges[Number(line.state === "suspect")];
      for (let i = shown[layer][0]; i < shown[layer][1]; i++) {
        range[0] = Math.min(range[0], line.lower[i]);
        range[1] = Math.max(range[1], line.upper[i]);
      }
    });
    const [[low, high], suspect] = ranges;
    if (low > high) return suspect;
    const [least, most] = padded(low, high, 3, 3);
    return [clamped(suspect[0], least, low), clamped(suspect[1], high, most)];
  }

  // States that are text are drawn at their numbers, and named on the axis as far as there is room.
  stateTicks(y) {
    const { labels } = this.series.column;
    if (!labels) return undefined;
    const step = Math.max(Math.ceil(13 / (y(0) - y(1))), 1);
    return multiples(y.from, y.to, step).map((number) => [number, labels[number] ?? ""]);
  }

  // As in the map, a pixel is darker where more of its time is missing.
  drawGaps(pen, bottom) {
    const { x } = this;
    for (const state of ["filled", "empty"]) {
      const missing = new Float64Array(x.last);
      for (const gap of this.gaps) {
        if (gap.state !== state) continue;
        const [left, right] = edgesOf(gap).map(x);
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
}
