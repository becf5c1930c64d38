// Puts the pictures on the page, and connects its parts.

let scatters = [];
const practicePager =
  data.practice.length > 0 &&
  new Pager("practice-pages", SCATTERS, (panels) => {
    scatters = panels.map((panel) => new Scatter(panel));
    byId("scatters").replaceChildren(...scatters.map((scatter) => scatter.figure));
    byId("practice").querySelector(".nothing").hidden = panels.length > 0;
    for (const scatter of scatters) scatter.draw();
  });

const explorer = new Explorer((column, group, name) => {
  const isChosen = (panel) => panel.group === (group ?? null) && (column === undefined || panel.column === column);
  if (practicePager) practicePager.list(data.practice.filter(isChosen));
  limitTables(column, group);
  for (const notice of all(".chosen")) {
    notice.hidden = !name;
    notice.querySelector("b").textContent = name;
  }
});
const maps = data.maps.flatMap((map) => mapBlocks(map, explorer));
byId("maps")?.append(...maps.map((map) => map.figure));
for (const map of maps) map.draw();
explorer.list();

for (const table of all("table")) makeSortable(table);
for (const cell of all("td.duration")) cell.textContent = durationText(runOf(cell.closest("tbody")));
for (const button of all(".chosen button")) {
  button.onclick = () => {
    explorer.choose(null, null);
    button.closest("section").scrollIntoView();
    button.closest("section").focus({ preventScroll: true });
  };
}
for (const link of all("tbody a")) {
  link.onclick = (event) => {
    const body = link.closest("tbody");
    event.preventDefault();
    // This lets the browser's Back button return to the table.
    history.pushState(null, "");
    explorer.open(Number(body.dataset.column), Number(body.dataset.group), runOf(body));
  };
}

const stride = columns.reduce((most, column) => Math.max(most, column.stride), 1);
Object.assign(byId("thinned"), {
  hidden: stride === 1,
  textContent:
    `To keep this page small, long lines hold only the lowest and highest value of every ${numberText(stride)} rows ` +
    "or fewer. Every gap is still marked, though close ones may share a mark.",
});

byId("copy").onclick = () => {
  getSelection().selectAllChildren(byId("paragraph"));
  navigator.clipboard?.writeText(byId("paragraph").textContent).catch(() => {
    byId("copy").textContent = "Selected: copy it with your keyboard";
  });
};

// The pictures are drawn again at the width of paper, so that a narrow or a wide window prints alike.
for (const [event, printing] of Object.entries({ beforeprint: true, afterprint: false })) {
  addEventListener(event, () => {
    document.body.classList.toggle("printing", printing);
    for (const pager of [explorer.pager, practicePager].filter(Boolean)) pager.refresh();
    for (const map of maps) map.draw();
  });
}
addEventListener("resize", () => {
  if (!isPrinting()) for (const picture of [...maps, explorer, ...scatters]) picture.draw();
});
new ResizeObserver(([{ target }]) => {
  byId("charts").style.setProperty("--toolbar", `${target.offsetHeight}px`);
}).observe(byId("toolbar"));
document.body.dataset.drawn = "";
