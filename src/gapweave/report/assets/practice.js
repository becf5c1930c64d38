// Practice fills against the truth, in a square for each column of all groups or of the chosen one.

const SCATTERS = { onAPage: 12, inPrint: 12, noun: "plots" };

class Scatter {
  constructor(panel) {
    this.values = panel.values.map((numbers) => scaled(numbers, panel.power));
    this.canvas = element("canvas", { role: "img", ariaLabel: `Fills of ${panel.name} against the truth` });
    const heading = element("figcaption", {}, element("b", {}, panel.name), element("span", {}, panel.caption));
    this.figure = element("figure", {}, heading, this.canvas);
  }

  draw() {
    const side = this.canvas.clientWidth;
    const [pen] = prepared(this.canvas, side - 22);
    const [truth, fill, interpolated] = this.values;
    const range = padded(Math.min(...truth, ...fill), Math.max(...truth, ...fill), 0.04, 0.04);
    const [x, y] = [linear(range, [56, side - 16]), linear(range, [side - 64, 8])];
    drawValueAxis(pen, y, x.first, x.last);
    const ticks = valueTicks(x, clamped((x.last - x.first) / 45, 2, 5));
    for (const [value, text] of ticks) write(pen, text, x(value), y.first + 12, "center");
    write(pen, "truth", (x.first + x.last) / 2, y.first + 28, "center");
    pen.save();
    pen.rotate(-Math.PI / 2);
    write(pen, "fill", -(y.first + y.last) / 2, 7, "center");
    pen.restore();
    pen.rect(x.first, y.last, x.last - x.first, y.first - y.last);
    pen.clip();
    Object.assign(pen, { fillStyle: "#8d96a1", globalAlpha: 0.45 });
    truth.forEach((value, i) => {
      pen.fillRect(x(value) - 2, y(interpolated[i]) - 0.5, 4, 1);
      pen.fillRect(x(value) - 0.5, y(interpolated[i]) - 2, 1, 4);
    });
    Object.assign(pen, { fillStyle: data.colours.filled, strokeStyle: data.colours.observed, globalAlpha: 0.5 });
    truth.forEach((value, i) => {
      pen.beginPath();
      pen.arc(x(value), y(fill[i]), 1.6, 0, 2 * Math.PI);
      pen.fill();
    });
    pen.stroke(new Path2D(`M${x.first} ${y.first} L${x.last} ${y.last}`));
  }
}
