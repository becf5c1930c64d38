// Small pieces of the page. Text is only ever set as text, never as markup.

// A page in a hidden frame has no width at all.
const NARROWEST = 160;

const byId = (id) => document.getElementById(id);
const clamped = (value, low, high) => Math.min(Math.max(value, low), high);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Clears the canvas, sharp on any screen, and returns its pen and its width.
function prepared(canvas, height) {
  canvas.style.height = `${height}px`;
  const [width, ratio] = [Math.max(canvas.clientWidth, NARROWEST), devicePixelRatio];
  Object.assign(canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  pen.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  return [pen, width];
}

function showTip(event, text) {
  const tip = Object.assign(byId("tip"), { textContent: text, hidden: !text });
  tip.style.left = `${clamped(event.clientX + 14, 0, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.max(event.clientY - tip.offsetHeight - 10, 0)}px`;
}

// `tip` and `click` take a place on the canvas, and `drag` the pixels at the two ends of a stretch.
function listen(canvas, { tip, drag, click }) {
  const selection = element("div", { className: "selection", hidden: true });
  canvas.after(selection);
  let start = null;
  const ends = (event) => [Math.min(start, event.offsetX), Math.max(start, event.offsetX)];
  const finish = (event) => {
    [start, selection.hidden] = [null, true];
    showTip(event, "");
  };
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    start = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    showTip(event, start === null ? tip(event.offsetX, event.offsetY) : "");
    if (start === null) return;
    const [left, right] = ends(event);
    Object.assign(selection.style, { left: `${left}px`, width: `${right - left}px`, height: canvas.style.height });
    selection.hidden = false;
  };
  canvas.onpointerup = (event) => {
    if (start === null) return;
    const [left, right] = ends(event);
    finish(event);
    if (right - left > 4) drag(left, right);
    else click?.(event.offsetX, event.offsetY);
  };
  canvas.onpointerleave = canvas.onpointercancel = finish;
}

// Calls `show` with a page's items, now and whenever the page is turned. Two pages or fewer are shown as one.
function paginate(pager, items, size, show, first = 0) {
  const count = items.length;
  const [previous, output, next] = pager.children;
  const last = count <= 2 * size ? count : Math.min(first + size, count);
  const turn = (to) => {
    paginate(pager, items, size, show, to);
    pager.parentElement.scrollIntoView();
  };
  pager.hidden = last - first === count;
  output.textContent = `${numberText(first + 1)} to ${numberText(last)} of ${numberText(count)}`;
  Object.assign(previous, { disabled: !first, onclick: () => turn(first - size) });
  Object.assign(next, { disabled: last === count, onclick: () => turn(last) });
  show(items.slice(first, last));
}
