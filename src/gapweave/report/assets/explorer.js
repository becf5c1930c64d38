// The charts on show, and the stretch of time that they share.

const CHARTS_A_PAGE = 10;
const FEWEST_STEPS_SHOWN = 4;

class Explorer {
  constructor() {
    this.view = null;
    this.menus = [
      this.menu(
        "column",
        columns.map((column) => column.name),
      ),
      this.menu("group", data.groups),
    ];
    const move = (shift, factor) => () => {
      const [from, to] = this.view ?? this.whole;
      const [middle, reach] = [(from + to) / 2 + shift * (to - from), (factor * (to - from)) / 2];
      this.zoom([middle - reach, middle + reach]);
    };
    byId("zoom-in").onclick = move(0, 1 / 3);
    byId("zoom-out").onclick = move(0, 3);
    byId("earlier").onclick = move(-0.75, 1);
    byId("later").onclick = move(0.75, 1);
    byId("whole").onclick = () => this.zoom(null);
  }

  menu(kind, names) {
    const menu = Object.assign(byId(kind), { hidden: names.length < 2, onchange: () => this.list() });
    menu.append(new Option(`All ${kind}s`), ...names.map((name) => new Option(name)));
    return menu;
  }

  // Goes to a stretch of time, in the first of a range of columns and of groups.
  visit(view, columnRange, groupRange) {
    if (columnRange !== undefined) {
      const inRange = (group) => groupRange && group >= groupRange[0] && group < groupRange[1];
      this.menus[0].selectedIndex = columnRange ? columnRange[0] + 1 : 0;
      this.menus[1].selectedIndex = data.groupNumbers.findIndex(inRange) + 1;
      this.list();
    }
    this.zoom(view);
    byId("series").scrollIntoView();
  }

  list() {
    const [ownColumns, groups] = [columns, [...data.groups.keys()]].map((all, kind) => {
      const chosen = this.menus[kind].selectedIndex;
      return chosen ? [all[chosen - 1]] : all;
    });
    // A series without readings has the least to show, and goes last.
    const unread = ([column, group]) => !column.counts.observed[group];
    const series = groups
      .flatMap((group) => ownColumns.map((column) => [column, group]))
      .sort((a, b) => unread(a) - unread(b));
    paginate(byId("chart-pages"), series, CHARTS_A_PAGE, (shown) => {
      this.charts = shown.map(([column, group]) => new Chart(column, group, this));
      byId("charts").replaceChildren(...this.charts.map((each) => each.figure));
      this.whole = [Math.min, Math.max].map((extreme, end) => extreme(...this.charts.map((each) => each.extent[end])));
      this.zoom(this.view && this.view[0] < this.whole[1] && this.view[1] > this.whole[0] ? this.view : null);
    });
  }

  zoom(view) {
    const [first, last] = this.whole;
    const span = view ? Math.max(view[1] - view[0], FEWEST_STEPS_SHOWN * data.axis.step) : Infinity;
    const from = view && clamped((view[0] + view[1] - span) / 2, first, last - span);
    this.view = span < last - first ? [from, from + span] : null;
    for (const id of ["zoom-out", "earlier", "later", "whole"]) byId(id).disabled = !this.view;
    const [start, end] = this.view ?? this.whole;
    const text = this.view ? roughTimeText : timeText;
    byId("window").textContent = `${text(start + data.axis.step / 2)} to ${text(end - data.axis.step / 2)}`;
    this.draw();
  }

  // A chart that would be mostly blank on the shared axis keeps its own.
  draw() {
    const span = ([from, to]) => to - from;
    for (const chart of this.charts) {
      const unzoomed = span(chart.extent) < 0.2 * span(this.whole) ? chart.extent : this.whole;
      chart.draw(this.view ?? unzoomed, this.charts.length > 2 ? 200 : 320);
    }
  }
}
