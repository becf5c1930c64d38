// The maps of the gaps.

const MAP_TOP = 22;

const gapOpacity = (share) => Math.min(0.35 + 0.65 * share, 1);
const percentage = (level) => (level > 100 ? level - 100 : level);

function shortened(pen, text, width) {
  let keep = text.length;
  const cut = () =>
    keep === text.length ? text : `${text.slice(0, Math.ceil(keep / 2))}…${text.slice(text.length - (keep >> 1))}`;
  while (keep > 2 && pen.measureText(cut()).width > width) keep--;
  return cut();
}

class GapMap {
  constructor(canvas, map, explorer) {
    Object.assign(this, { canvas, map, laneHeight: clamped(Math.floor(600 / map.labels.length), 2, 22) });
    listen(canvas, {
      tip: (x, y) => this.tip(x, y),
      drag: (left, right) => explorer.visit([this.x.invert(left), this.x.invert(right)]),
      click: (x, y) => {
        const lane = this.lane(y);
        const stretch = x < this.x.first || x > this.x.last ? null : [this.x.invert(x - 30), this.x.invert(x + 30)];
        const across = map.columnEdges.length - 1;
        const range = (edges, at) => (edges.length > 2 ? edges.slice(at, at + 2) : null);
        if (lane === null) return;
        explorer.visit(
          stretch,
          range(map.columnEdges, lane % across),
          range(map.groupEdges, Math.floor(lane / across)),
        );
      },
    });
  }

  lane(y) {
    const lane = Math.floor((y - MAP_TOP) / this.laneHeight);
    return lane >= 0 && lane < this.map.labels.length ? lane : null;
  }

  tip(x, y) {
    const { labels, slices, shares } = this.map;
    const lane = this.lane(y);
    if (lane === null) return "";
    const level = slices[lane][Math.floor(((x - this.x.first) / (this.x.last - this.x.first)) * slices[lane].length)];
    const whole = `${labels[lane]}\n${shares[lane]} missing in all`;
    if (!(level >= 0)) return whole;
    return `${whole}\n${percentage(level)}% near ${roughTimeText(this.x.invert(x))}`;
  }

  draw() {
    const { map, laneHeight } = this;
    const bottom = MAP_TOP + laneHeight * map.labels.length;
    const [pen, width] = prepared(this.canvas, bottom + 34);
    const left = Math.ceil(
      clamped(Math.max(...map.labels.map((text) => pen.measureText(text).width)) + 10, 30, width / 4),
    );
    this.x = linear([map.start, map.stop], [left, width - 52]);
    write(pen, "missing", width, 7, "right");
    map.slices.forEach((levels, lane) => {
      const top = MAP_TOP + lane * laneHeight;
      this.drawLane(pen, levels, top, laneHeight - (laneHeight > 7 ? 2 : 0));
      if (lane % Math.ceil(13 / laneHeight)) return;
      write(pen, shortened(pen, map.labels[lane], left - 8), left - 8, top + laneHeight / 2, "right");
      write(pen, map.shares[lane], width, top + laneHeight / 2, "right");
    });
    drawTimeAxis(pen, this.x, bottom);
  }

  // Where slices share a pixel the worst one shows, so that a narrow window hides no gap.
  drawLane(pen, levels, top, height) {
    const pixels = this.x.last - this.x.first;
    const edge = (slice) => Math.floor((slice * pixels) / levels.length);
    const worst = new Int16Array(pixels).fill(-1);
    levels.forEach((level, slice) => {
      for (let x = edge(slice); x < Math.max(edge(slice + 1), edge(slice) + 1); x++)
        worst[x] = Math.max(worst[x], level);
    });
    for (let from = 0, to = 0; from < pixels; from = to) {
      const level = worst[from];
      while (worst[to] === level) to++;
      if (level < 0) continue;
      pen.fillStyle = level > 100 ? data.colours.empty : level ? data.colours.filled : RULE;
      pen.globalAlpha = level ? gapOpacity(percentage(level) / 100) : 1;
      pen.fillRect(this.x.first + from, top, to - from, height);
    }
    pen.globalAlpha = 1;
  }
}
