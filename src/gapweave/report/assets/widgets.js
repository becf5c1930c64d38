// Small parts of the page. Text is only ever set as text, never as markup.

// A page in a hidden frame has no width at all.
const NARROWEST = 160;

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const clamped = (value, low, high) => Math.min(Math.max(value, low), high);
const isPrinting = () => document.body.classList.contains("printing");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A button that is really disabled would drop the keyboard's focus.
function setEnabled(button, enabled) {
  button.ariaDisabled = String(!enabled);
}

// Clears the canvas, gives it the resolution of the screen or of paper, and returns its pen and its width.
function prepared(canvas, height) {
  canvas.style.height = `${height}px`;
  const [width, ratio] = [Math.max(canvas.clientWidth, NARROWEST), isPrinting() ? 2 : devicePixelRatio];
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

// `tip` and `click` are called with a place on the canvas, and `drag` with the pixels at the two ends of a stretch.
// `click` is also told by how many pixels the pointer may have missed, which is more for a finger than for a mouse.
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
    const box = { left, width: right - left, top: canvas.offsetTop, height: canvas.offsetHeight };
    Object.assign(
      selection.style,
      eachValue(box, (pixels) => `${pixels}px`),
    );
    selection.hidden = false;
  };
  canvas.onpointerup = (event) => {
    if (start === null) return;
    const [left, right] = ends(event);
    const slack = event.pointerType === "touch" ? 10 : 0;
    finish(event);
    if (right - left > 4 + slack) drag(left, right);
    else click(event.offsetX, event.offsetY, slack);
  };
  canvas.onpointerleave = canvas.onpointercancel = finish;
}

// Shows a list one page at a time, by calling `show` with that page's items. Two pages or fewer are shown as one.
// Paper gets the start of the list, and a sentence on the rest.
class Pager {
  constructor(id, sizes, show) {
    Object.assign(this, { box: byId(id), sizes, show });
  }

  list(items) {
    this.items = items;
    this.turnTo(0);
  }

  turnTo(index) {
    const { onAPage } = this.sizes;
    const size = this.items.length <= 2 * onAPage ? 2 * onAPage : onAPage;
    this.page = [index - (index % size), Math.min(index - (index % size) + size, this.items.length)];
    this.refresh();
  }

  refresh() {
    const count = this.items.length;
    const [first, stop] = isPrinting() ? [0, Math.min(this.sizes.inPrint, count)] : this.page;
    const [previous, output, next] = this.box.children;
    this.box.hidden = stop - first === count;
    output.textContent = isPrinting()
      ? `Printed are the ${stop} ${this.sizes.noun} of the least trustworthy series. ` +
        `Left out: ${numberText(count - stop)} of ${numberText(count)}, which the page shows on a screen.`
      : `${numberText(first + 1)} to ${numberText(stop)} of ${numberText(count)}`;
    this.connect(previous, first - 1);
    this.connect(next, stop);
    this.show(this.items.slice(first, stop));
  }

  connect(button, index) {
    const exists = index >= 0 && index < this.items.length;
    setEnabled(button, exists);
    button.onclick = () => {
      if (!exists) return;
      this.turnTo(index);
      const section = this.box.parentElement;
      section.scrollIntoView();
      section.focus({ preventScroll: true });
    };
  }
}
