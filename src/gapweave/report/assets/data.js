// Unpacks the numbers that drawings.py packed.

async function unpacked(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function summed(steps) {
  const sums = Float64Array.from(steps);
  for (let i = 1; i < sums.length; i++) sums[i] += sums[i - 1];
  return sums;
}

// Dividing by 10 is exact where multiplying by 0.1 is not.
function scaled(numbers, power) {
  const factor = 10 ** Math.abs(power);
  return numbers.map((number) => (power < 0 ? number / factor : number * factor));
}

function flags(steps, length) {
  const marked = new Uint8Array(length);
  for (const at of summed(steps)) marked[at] = 1;
  return marked;
}

// Returns the first index from `low` up to `high` for which `reached` holds. It must hold for all later ones too.
function firstIndex(low, high, reached) {
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

function eachValue(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}

// A column's lines and spans run through all groups. `at` holds their positions in `times`.
function unpackedLine(line) {
  const at = summed(line.at);
  const [starts, anchors] = [line.starts, line.anchors].map((steps) => flags(steps, at.length));
  return { ...line, at, values: summed(line.values), starts, anchors };
}

function partOfGroup(arrays, group) {
  const { at } = arrays;
  const ends = data.offsets.slice(group, group + 2).map((edge) => firstIndex(0, at.length, (i) => at[i] >= edge));
  return eachValue(arrays, (array) => array.slice(...ends));
}

function lineOf(column, group, state) {
  const line = partOfGroup(column.lines[state], group);
  const moved = (distances, side) => line.values.map((value, i) => value + side * (distances?.[i] ?? 0));
  const [values, lower, upper] = [line.values, moved(line.below, -1), moved(line.above, 1)].map((numbers) =>
    scaled(numbers, column.powers[group]),
  );
  return { ...line, state, values, lower, upper, banded: Boolean(line.below) };
}

function suspectsOf(column, group) {
  const { at, values, reasons } = partOfGroup(column.suspects, group);
  return { state: "suspect", at, values, lower: values, upper: values, reasons, anchors: [] };
}

// Gaps that lie close together may share an entry. Its `share` of missing rows is then below 1.
function gapsOf(column, group) {
  const gaps = Object.entries(column.spans).flatMap(([state, all]) => {
    const { at, reach, cells, between } = partOfGroup(all, group);
    return cells.map((rows, i) => {
      return { state, rows, share: rows / (rows + between[i]), first: times[at[i]], last: times[at[i] + reach[i]] };
    });
  });
  return gaps.sort((a, b) => a.first - b.first);
}

const data = await unpacked(document.getElementById("data").textContent);
const times = scaled(summed(data.times), data.timePower);
const columns = data.columns.map((column) => ({
  ...column,
  lines: eachValue(column.lines, unpackedLine),
  spans: eachValue(column.spans, (spans) => ({ ...spans, at: summed(spans.at) })),
}));
