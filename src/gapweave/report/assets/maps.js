// The maps of the gaps. A long map is drawn in blocks of lanes, each of which fits on a printed page.

const MAP_TOP = 22;
const LANES_A_BLOCK = 60;

const gapOpacity = (share) => Math.min(0.35 + 0.65 * share, 1);
const percentage = (level) => (level > 100 ? level - 100 : level);

function mapBlocks(map, explorer) {
  const count = Math.ceil(map.labels.length / LANES_A_BLOCK);
  const edge = (block) => Math.ceil((block * map.labels.length) / count);
  return Array.from({ length: count }, (_, block) => new MapBlock(map, edge(block), edge(block + 1), explorer));
}

class MapBlock {
  constructor(map, first, stop, explorer) {
    // Even the lowest lane has room for its name.
    Object.assign(this, { map, first, stop, laneHeight: clamped(Math.floor(600 / map.labels.length), 14, 22) });
    this.canvas = element("canvas", { role: "img", ariaLabel: `Map of the gaps. ${map.title}` });
    const caption = first || data.maps.length < 2 ? [] : [element("figcaption", {}, element("b", {}, map.title))];
    this.figure = element("figure", {}, ...caption, this.canvas);
    listen(this.canvas, {
      tip: (x, y) => this.tip(x, y),
      drag: (left, right) => explorer.visit([this.x.invert(left), this.x.invert(right)]),
      click: (x, y) => {
        const lane = this.lane(y);
        if (lane === null) return;
        const view = x < this.x.first || x > this.x.last ? null : [this.x.invert(x - 30), this.x.invert(x + 30)];
        const across = map.columnEdges.length - 1;
        const range = (edges, at) => (edges.length > 2 ? edges.slice(at, at + 2) : null);
        explorer.choose(range(map.columnEdges, lane % across), range(map.groupEdges, Math.floor(lane / across)));
        explorer.visit(view);
      },
    });
  }

  lane(y) {
    const lane = this.first + Math.floor((y - MAP_TOP) / this.laneHeight);
    return lane >= this.first && lane < this.stop ? lane : null;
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
    const bottom = MAP_TOP + laneHeight * (this.stop - this.first);
    const [pen, width] = prepared(this.canvas, bottom + 34);
    const widestName = Math.max(...map.labels.map((text) => pen.measureText(text).width));
    const left = Math.ceil(clamped(widestName + 10, 30, 0.36 * width));
    this.x = linear([map.start, map.stop], [left, width - 46]);
    write(pen, "missing", width, 7, "right");
    for (let lane = this.first; lane < this.stop; lane++) {
      const top = MAP_TOP + (lane - this.first) * laneHeight;
      this.drawLane(pen, map.slices[lane], top, laneHeight - 2);
      write(pen, shortened(pen, map.labels[lane], left - 8), left - 8, top + laneHeight / 2, "right");
      write(pen, map.shares[lane], width, top + laneHeight / 2, "right");
    }
    drawTimeAxis(pen, this.x, bottom);
  }

  // Where slices share a pixel, the worst one is drawn, so that a narrow window hides no gap.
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
