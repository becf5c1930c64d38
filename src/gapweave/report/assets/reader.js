// Reads the values of a chart by mouse, finger and keyboard. A position is an index into `times`.

const GRADES = { 1: "good", 2: "fair", 3: "poor" };

const indexAtTime = (line, time) => firstIndex(0, line.at.length, (i) => times[line.at[i]] >= time);
const indexAtPosition = (line, position) => firstIndex(0, line.at.length, (i) => line.at[i] >= position);

class Reader {
  constructor(chart) {
    const { canvas, explorer } = (this.chart = chart);
    this.fills = chart.lines.filter((line) => line.state === "filled");
    listen(canvas, {
      tip: (pixel) => (pixel < chart.x.first ? "" : this.atPixel(pixel, 0).sentences.join("\n")),
      drag: (left, right) => explorer.zoom([chart.x.invert(left), chart.x.invert(right)]),
      click: (pixel, _, slack) => this.show(this.atPixel(pixel, slack)),
    });
    const keys = {
      ArrowLeft: () => this.step(-1),
      ArrowRight: () => this.step(1),
      ArrowUp: () => this.stepToGap(-1),
      ArrowDown: () => this.stepToGap(1),
      Home: () => this.moveTo(this.beside(-1, 1)),
      End: () => this.moveTo(this.beside(times.length, -1)),
      "+": () => explorer.move(0, 1 / 3, times[chart.cursor]),
      "-": () => explorer.move(0, 3, times[chart.cursor]),
      Escape: () => explorer.zoom(null),
    };
    canvas.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key)) return;
      event.preventDefault();
      keys[event.key]();
    };
    canvas.onfocus = () => {
      if (canvas.matches(":focus-visible") && !chart.readout.textContent) this.step(1);
    };
  }

  // Returns the position of the next point of these lines in a direction, or undefined if there is none.
  beside(position, direction, lines = this.chart.lines) {
    const candidates = lines.map((line) => {
      let i = direction > 0 ? indexAtPosition(line, position + 1) : indexAtPosition(line, position) - 1;
      while (line.anchors[i]) i += direction;
      return line.at[i];
    });
    return candidates.filter((each) => each !== undefined).sort((a, b) => direction * (a - b))[0];
  }

  // Returns the last of this series' positions that come before a time.
  before(time) {
    const { group } = this.chart.series;
    return firstIndex(data.offsets[group], data.offsets[group + 1], (position) => times[position] >= time) - 1;
  }

  // Without a cursor in view, the keys start at the marked run, or else at the first fill in view.
  step(direction) {
    const { cursor, marked, x } = this.chart;
    const inView = (position) => times[position] >= x.from && times[position] <= x.to;
    if (inView(cursor)) return this.moveTo(this.beside(cursor, direction));
    const start = this.before(x.from);
    const inRun = marked && this.beside(this.before(Math.max(marked.first, x.from)), 1);
    this.moveTo([inRun, this.beside(start, 1, this.fills), this.beside(start, 1)].find(inView));
  }

  stepToGap(direction) {
    const gap = this.chart.gapBeside(direction);
    if (!gap) return;
    this.chart.mark(gap);
    if (gap.state === "filled") this.step(1);
  }

  moveTo(position) {
    if (position === undefined) return;
    const { explorer, x } = this.chart;
    this.show(this.atPosition(position));
    if (times[position] < x.from || times[position] > x.to) explorer.move(0, 1, times[position]);
  }

  show({ position = null, sentences }) {
    this.chart.cursor = position;
    this.chart.readout.textContent = sentences.join("; ");
    this.chart.draw();
  }

  // A fill within `slack` pixels is preferred to a nearer reading, since a finger cannot hit a short gap exactly.
  atPixel(pixel, slack) {
    const { x, lines } = this.chart;
    const time = x.invert(pixel);
    const gap = this.gapAt(time);
    if (gap?.state === "empty" && gap.share === 1) return { sentences: ["not filled", runText(gap)] };
    const distance = (position) => Math.abs(x(times[position]) - pixel);
    const nearest = (among) =>
      [this.beside(this.before(time) + 1, -1, among), this.beside(this.before(time), 1, among)]
        .filter((each) => each !== undefined)
        .sort((a, b) => distance(a) - distance(b))[0];
    const fill = nearest(this.fills);
    return this.atPosition(distance(fill) <= slack ? fill : nearest(lines));
  }

  atPosition(position) {
    if (position === undefined) return { sentences: [] };
    const values = this.chart.lines.flatMap((line) => {
      const i = indexAtPosition(line, position);
      return line.at[i] === position && !line.anchors[i] ? this.described(line, i) : [];
    });
    return { position, sentences: [timeText(times[position]), ...values].filter(Boolean) };
  }

  described(line, i) {
    const gap = line.state === "filled" && this.gapAt(times[line.at[i]]);
    const reason = line.reasons ? ` (${data.reasons[line.reasons[i]]})` : "";
    return [
      `${data.names[line.state]}${reason}: ${this.valueText(line.values[i])}`,
      line.banded && `${data.band}: ${this.valueText(line.lower[i])} to ${this.valueText(line.upper[i])}`,
      line.grades && `quality ${line.grades[i]} (${GRADES[line.grades[i]]})`,
      gap && (gap.share < 1 ? `among gaps of ${gap.rows} rows in all` : `in a gap of ${counted(gap.rows, "row")}`),
    ];
  }

  valueText(value) {
    const { labels, decimals } = this.chart.series.column;
    if (labels) return labels[value];
    if (decimals === null || Math.abs(value) >= 1e13) return numberText(value);
    return (value + 0).toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  }

  gapAt(time) {
    return this.chart.gaps.find((gap) => edgesOf(gap)[0] <= time && time <= edgesOf(gap)[1]);
  }
}
