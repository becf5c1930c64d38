// Unpacks what drawings.py packed.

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

function lineOf(packed, power) {
  const whole = summed(packed.values);
  const values = scaled(whole, power);
  const end = (distances, side) =>
    distances
      ? scaled(
          whole.map((value, i) => value + side * distances[i]),
          power,
        )
      : values;
  return {
    at: summed(packed.at),
    values,
    lower: end(packed.below, -1),
    upper: end(packed.above, 1),
    banded: Boolean(packed.below),
    starts: flags(packed.starts, values.length),
    anchors: flags(packed.anchors, values.length),
  };
}

function spansOf(packed) {
  const first = summed(packed.first);
  return { ...packed, first, last: first.map((at, i) => at + packed.reach[i]) };
}

function eachValue(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}

// The first index from `low` up to `high` for which `reached` holds, as it does for all later ones.
function firstIndex(low, high, reached) {
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

const data = await unpacked(document.getElementById("data").textContent);
const times = scaled(summed(data.times), data.timePower);
const columns = data.columns.map((column) => ({
  ...column,
  lines: eachValue(column.lines, (line) => lineOf(line, column.power)),
  spans: eachValue(column.spans, spansOf),
}));
