// Puts the pictures on the page.

const explorer = new Explorer();
const maps = [...document.querySelectorAll("#maps canvas")].map(
  (canvas, i) => new GapMap(canvas, data.maps[i], explorer),
);
let scatters = [];

for (const map of maps) map.draw();
explorer.list();
if (data.practice.length) {
  paginate(byId("practice-pages"), data.practice, SCATTERS_A_PAGE, (panels) => {
    scatters = panels.map((panel) => new Scatter(panel));
    byId("scatters").replaceChildren(...scatters.map((scatter) => scatter.figure));
    for (const scatter of scatters) scatter.draw();
  });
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

addEventListener("resize", () => [...maps, explorer, ...scatters].forEach((picture) => picture.draw()));
document.body.dataset.drawn = "";
