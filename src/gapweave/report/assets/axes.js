// Scales and ticks, and numbers and times as text. Dates are microseconds on the data's own wall clock.

const [SECOND, MINUTE, HOUR, DAY] = [1e6, 60e6, 3600e6, 86400e6];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const [QUIET, RULE] = ["#5b6470", "#e7eaee"];

function linear([from, to], [first, last]) {
  const slope = (last - first) / (to - from);
  const scale = (value) => first + (value - from) * slope;
  return Object.assign(scale, { from, to, first, last, invert: (pixel) => from + (pixel - first) / slope });
}

function numberText(value, digits = 14) {
  const size = Math.abs(value);
  if (size && (size < 1e-5 || size >= 1e13)) return Number(value.toPrecision(digits)).toExponential();
  return (value + 0).toLocaleString("en", { maximumSignificantDigits: digits });
}

const counted = (count, noun) => `${numberText(count)} ${noun}${count === 1 ? "" : "s"}`;
const dateOf = (time) => new Date(Math.floor(time / 1000));
const plainText = (number) => String(Number(number.toPrecision(12)));

function timeText(time) {
  if (!data.axis.dated) return plainText(time);
  const { step } = data.axis;
  const length = step >= DAY && time % DAY === 0 ? 10 : step >= MINUTE ? 16 : step >= SECOND ? 19 : 23;
  return dateOf(time).toISOString().slice(0, length).replace("T", " ");
}

// Writes how long the rows from the time `first` to the time `last` take. It is empty for data without dates.
function durationText({ first, last, rows }) {
  const { step, dated, zoned } = data.axis;
  if (!dated) return "";
  let rest = last - first + step;
  if (step >= 360 * DAY) return counted(Math.round(rest / (365.25 * DAY)), "year");
  if (step >= 28 * DAY) return counted(Math.round(rest / (30.44 * DAY)), "month");
  // Across a change of the clocks, the wall clock's difference is an hour off.
  if (zoned && Math.abs(rest - rows * step) === HOUR) rest = rows * step;
  const parts = Object.entries({ day: DAY, hour: HOUR, minute: MINUTE, second: SECOND }).map(([name, size]) => {
    const count = size === SECOND ? Math.round(rest / 1000) / 1000 : Math.floor(rest / size);
    rest -= count * size;
    return count && counted(count, name);
  });
  return parts.filter(Boolean).slice(0, 2).join(" ");
}

// Rounds a time that lies between rows to the precision of the time step.
function roughTimeText(time) {
  const { step, dated } = data.axis;
  const unit = dated ? ([DAY, HOUR, MINUTE].find((size) => size <= step) ?? 1) : 10 ** Math.floor(Math.log10(step));
  return timeText((dated && unit === DAY ? Math.floor : Math.round)(time / unit) * unit);
}

function multiples(from, to, step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(Math.floor(to / step) - first + 1, 0) }, (_, i) => (first + i) * step);
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= least);
}

// Each tick has a time, a text, and a second line such as the date of an hour or the year of a month.
function timeTicks(from, to, most) {
  const least = (to - from) / most;
  if (!data.axis.dated) {
    const step = roundStep(Math.max(least, data.axis.step / 2 + 1e-9 * data.axis.step));
    return multiples(from, to, step).map((time) => [time, plainText(time), ""]);
  }
  const day = (date) => `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`;
  const step = [
    ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]).sort((a, b) => a - b),
    ...[1, 2, 3, 6, 12, 24, 48, 96, 168, 336].map((count) => count * HOUR),
  ].find((size) => size >= least);
  if (step) {
    const exact = least < SECOND / 2 ? roundStep(Math.max(least, 1000)) : step;
    return multiples(from, to, exact).map((time) => {
      const date = dateOf(time);
      if (exact >= DAY) return [time, day(date), `${date.getUTCFullYear()}`];
      const clock = date.toISOString().slice(11, exact >= MINUTE ? 16 : exact >= SECOND ? 19 : 23);
      return [time, clock, `${day(date)} ${date.getUTCFullYear()}`];
    });
  }
  const months =
    [1, 2, 3, 6].find((count) => count * 30.4 * DAY >= least) ?? 12 * roundStep(Math.max(least / 365 / DAY, 1));
  const month = (time) => dateOf(time).getUTCFullYear() * 12 + dateOf(time).getUTCMonth();
  return multiples(month(from), month(to), months)
    .map((count) => {
      const year = Math.floor(count / 12);
      const time = new Date(0).setUTCFullYear(year, count % 12) * 1000;
      return months < 12 ? [time, MONTHS[count % 12], `${year}`] : [time, `${year}`, ""];
    })
    .filter(([time]) => time >= from);
}

function write(pen, text, x, y, align) {
  Object.assign(pen, { fillStyle: QUIET, textAlign: align, textBaseline: "middle" });
  pen.fillText(text, x, y);
}

function shortened(pen, text, width) {
  let keep = text.length;
  const cut = () =>
    keep === text.length ? text : `${text.slice(0, Math.ceil(keep / 2))}…${text.slice(text.length - (keep >> 1))}`;
  while (keep > 2 && pen.measureText(cut()).width > width) keep--;
  return cut();
}

function drawTimeAxis(pen, x, bottom) {
  let context = "";
  for (const [time, text, own] of timeTicks(x.from, x.to, Math.max((x.last - x.first) / 80, 2))) {
    const pixel = Math.round(x(time));
    const inside = (line) => Math.min(pixel, pen.canvas.clientWidth - pen.measureText(line).width / 2);
    write(pen, text, inside(text), bottom + 13, "center");
    pen.fillRect(pixel, bottom, 1, 4);
    if (own !== context) write(pen, own, inside(own), bottom + 26, "center");
    context = own;
  }
  if (!data.axis.dated) write(pen, data.axis.title, (x.first + x.last) / 2, bottom + 26, "center");
}

function valueTicks(scale, most) {
  const step = roundStep((scale.to - scale.from) / most);
  return multiples(scale.from, scale.to, step).map((value) => {
    const compact = step >= 1e5 && step < 1e13;
    return [
      value,
      compact
        ? value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 6 })
        : numberText(value, 12),
    ];
  });
}

function drawValueAxis(pen, y, left, right, ticks = valueTicks(y, 5)) {
  for (const [value, text] of ticks) {
    write(pen, shortened(pen, text, left - 7), left - 7, y(value), "right");
    pen.fillStyle = RULE;
    pen.fillRect(left, Math.round(y(value)), right - left, 1);
  }
}

function padded(low, high, below, above) {
  const span = high - low > 1e-12 * Math.abs(high) ? high - low : Math.abs(high) || 1;
  return [low - below * span, high + above * span];
}
