// The series that are chosen, their charts, and the stretch of time that those share.

const CHARTS = { onAPage: 10, inPrint: 40, noun: "charts" };
const FEWEST_STEPS_SHOWN = 4;

// `view` is the stretch of time that is shown, or null for the whole record.
class Explorer {
  constructor(onChoice) {
    Object.assign(this, { onChoice, view: null, charts: [] });
    // The least trustworthy come first. A series' `group` counts only the groups that have charts.
    this.series = data.order.map((at) => ({
      column: columns[at % columns.length],
      group: Math.floor(at / columns.length),
    }));
    this.pager = new Pager("chart-pages", CHARTS, (shown) => this.showCharts(shown));
    const columnNames = columns.map((column) => column.name);
    this.menus = [this.menu("column", columnNames), this.menu("group", data.groups)];
    byId("zoom-in").onclick = () => this.move(0, 1 / 3);
    byId("zoom-out").onclick = () => this.move(0, 3);
    byId("earlier").onclick = () => this.move(-0.75, 1);
    byId("later").onclick = () => this.move(0.75, 1);
    byId("whole").onclick = () => this.zoom(null);
  }

  menu(kind, names) {
    const menu = Object.assign(byId(kind), { hidden: names.length < 2, onchange: () => this.list() });
    menu.append(new Option(`All ${kind}s`), ...names.map((name) => new Option(name)));
    return menu;
  }

  // Chooses the first of a range of columns and the first of a range of groups. A range of null stands for all.
  choose(columnRange, groupRange) {
    const inRange = (group) => groupRange && group >= groupRange[0] && group < groupRange[1];
    this.menus[0].selectedIndex = columnRange ? columnRange[0] + 1 : 0;
    this.menus[1].selectedIndex = data.groupNumbers.findIndex(inRange) + 1;
    this.list();
  }

  visit(view) {
    this.zoom(view);
    byId("series").scrollIntoView();
  }

  // Goes to the chart of a series, which is named by its numbers in the whole table, and marks a run in it.
  open(column, group, run) {
    const series = this.series.find((each) => each.column.number === column && data.groupNumbers[each.group] === group);
    if (!this.pager.items.includes(series)) this.choose(null, null);
    this.view = null;
    this.pager.turnTo(this.pager.items.indexOf(series));
    const chart = this.charts.find((each) => each.series === series);
    if (run) chart.mark(run);
    chart.figure.scrollIntoView();
    chart.canvas.focus({ preventScroll: true });
  }

  list() {
    const [column, group] = this.menus.map((menu) => menu.selectedIndex - 1);
    const isChosen = (each) => (column < 0 || each.column === columns[column]) && (group < 0 || each.group === group);
    this.pager.list(this.series.filter(isChosen));
    const name = [data.groups[group], columns[column]?.name].filter(Boolean).join(" · ");
    this.onChoice(columns[column]?.number, data.groupNumbers[group], name);
  }

  showCharts(shown) {
    const before = new Map(this.charts.map((chart) => [chart.series, chart]));
    this.charts = shown.map((series) => before.get(series) ?? new Chart(series, this));
    byId("charts").replaceChildren(...this.charts.map((each) => each.figure));
    this.whole = [Math.min, Math.max].map((extreme, end) => extreme(...this.charts.map((each) => each.extent[end])));
    this.zoom(this.view && this.view[0] < this.whole[1] && this.view[1] > this.whole[0] ? this.view : null);
  }

  // Multiplies the view's length by `factor`, and centres it on a time or else shifts it by a share of its length.
  move(shift, factor, centre) {
    const [from, to] = this.view ?? this.whole;
    const [middle, reach] = [centre ?? (from + to) / 2 + shift * (to - from), (factor * (to - from)) / 2];
    this.zoom([middle - reach, middle + reach]);
  }

  zoom(view) {
    const [first, last] = this.whole;
    const span = view ? Math.max(view[1] - view[0], FEWEST_STEPS_SHOWN * data.axis.step) : Infinity;
    const from = view && clamped((view[0] + view[1] - span) / 2, first, last - span);
    this.view = span < last - first ? [from, from + span] : null;
    for (const id of ["zoom-out", "earlier", "later", "whole"]) setEnabled(byId(id), this.view);
    const [start, end] = this.view ?? this.whole;
    const text = this.view ? roughTimeText : timeText;
    byId("window").textContent = `${text(start + data.axis.step / 2)} to ${text(end - data.axis.step / 2)}`;
    this.draw();
  }

  // A series that would leave most of the shared time axis blank gets an axis of its own.
  draw() {
    const span = ([from, to]) => to - from;
    const height = this.charts.length <= 2 ? 300 : isPrinting() ? 145 : 190;
    for (const chart of this.charts) {
      const unzoomed = span(chart.extent) < 0.2 * span(this.whole) ? chart.extent : this.whole;
      chart.draw(this.view ?? unzoomed, height);
    }
  }
}
