// Sorts the tables by a click on a header, and limits them to the chosen column and group.

const inTextOrder = new Intl.Collator("en", { numeric: true }).compare;

// A series has a `tbody` of its own, so that its detail rows move with it. Blank cells come last in either order.
function sortTable(table, header) {
  const isText = header.classList.contains("text");
  const rising = header.ariaSort ? header.ariaSort === "descending" : isText;
  for (const other of all("thead th", table)) other.ariaSort = null;
  header.ariaSort = rising ? "ascending" : "descending";
  const keyed = [...table.tBodies].map((body) => {
    const cell = body.rows[0].cells[header.cellIndex];
    const text = cell.dataset.value ?? cell.textContent.trim();
    return { body, key: isText ? text : parseFloat(text.replace(/[,<>]/g, "")) };
  });
  const compare = isText ? inTextOrder : (a, b) => a - b;
  keyed.sort((a, b) => Number.isNaN(a.key) - Number.isNaN(b.key) || (rising ? 1 : -1) * compare(a.key, b.key));
  table.append(...keyed.map(({ body }) => body));
}

function makeSortable(table) {
  for (const header of all("thead th", table).filter((each) => each.textContent)) {
    header.append(element("button", { type: "button" }, ...header.childNodes));
    header.onclick = () => sortTable(table, header);
  }
}

// `column` and `group` are their numbers in the whole table, or undefined if all are wanted.
function limitTables(column, group) {
  for (const section of all("#accuracy, #totals")) {
    const bodies = all("tbody", section);
    for (const body of bodies) {
      body.hidden = !Object.entries({ column, group }).every(([kind, number]) => {
        return number === undefined || Number(body.dataset[kind]) === number;
      });
    }
    const shown = bodies.filter((body) => !body.hidden);
    for (const body of bodies) for (const box of all("input", body)) box.checked = shown.length <= 3;
    for (const table of all("table", section)) table.parentElement.hidden = !shown.some((body) => table.contains(body));
    section.querySelector(".nothing").hidden = shown.length > 0;
  }
}

// The table entry of a gap or of a run of suspect readings holds its first and last time, and its number of rows.
function runOf(body) {
  const { first, last, rows, reason } = body.dataset;
  return rows ? { first: Number(first), last: Number(last), rows: Number(rows), reason } : null;
}
