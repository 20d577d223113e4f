// Fills in the heading, and answers the pointer and the keyboard. Text only ever goes in as text.
const byId = (id) => document.getElementById(id);
const REACH = 8; // pixels from a step within which the pointer means it

function element(tag, text) {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

function fillHeading() {
  const figure = (id, value, remark) => byId(id).append(value, element("small", remark));
  document.title = `${data.name}: timeline`;
  byId("name").textContent = data.name;
  byId("task").textContent =
    `${data.collective} of ${sizeText(data.bytes)} on ${counted(data.ranks, "rank")}, ${data.protocol} protocol, ` +
    `${counted(steps.length, "step")} in ${counted(blocks.length, "threadblock")}`;
  byId("topology").textContent = `Topology ${data.topology}: ${data.figures}`;
  figure("predicted", timeText(data.seconds), data.seconds ? rateText(data.bytes / data.seconds) : "");
  if (data.bound === null) figure("bound", "none", "a custom collective");
  else figure("bound", timeText(data.bound), data.bound ? `time/bound ${rounded(data.seconds / data.bound, 3)}` : "");
  figure("path", counted(criticalPath.length, "step"), criticalPathShares());
  for (const [group, words] of Object.entries(GROUPS)) {
    if (!steps.some((step) => step.group === group)) continue;
    const item = byId("legend").appendChild(element("li", words));
    item.insertBefore(element("i", ""), item.firstChild).style.background = `var(--${group})`;
  }
}

let shownSteps = [];
let picture = null; // the chart without the pointer's marks
let isRedrawDue = false;

function redraw() {
  isRedrawDue = false;
  const { shown, notice } = drawChart({
    withMessages: byId("show-messages").checked,
    withCriticalPath: byId("show-critical").checked,
  });
  shownSteps = shown;
  picture = null;
  byId("notice").textContent = notice;
  byId("details").hidden = true;
}

function redrawSoon() {
  if (!isRedrawDue) requestAnimationFrame(redraw);
  isRedrawDue = true;
}

function show(along, low, span) {
  along.low = Math.min(Math.max(low, along.least), along.most - span);
  along.high = along.low + span;
  redrawSoon();
}

function zoom(along, factor, pixel = (along.first + along.last) / 2) {
  const span = Math.min(Math.max((along.high - along.low) / factor, along.narrowest), along.most - along.least);
  show(along, valueAt(along, pixel) - (span * (pixel - along.first)) / (along.last - along.first), span);
}

const pan = (along, pixels) => show(along, along.low + pixels / pixelsPerUnit(along), along.high - along.low);
const showAll = () => [timeAxis, rankAxis].forEach((along) => zoom(along, 0));

function stepNear(x, y) {
  let nearest = null;
  let least = REACH;
  for (const step of shownSteps) {
    const [left, top, width, height] = boxOf(step);
    const outside = Math.hypot(Math.max(left - x, 0, x - left - width), Math.max(top - y, 0, y - top - height));
    const distance = outside + width * 1e-6; // a tick wins over the bar that it touches
    if (distance < least) [nearest, least] = [step, distance];
  }
  return nearest;
}

function pointAt(step, x, y) {
  const details = byId("details");
  if (picture) pen.putImageData(picture, 0, 0);
  details.hidden = !step;
  if (!step) return;
  picture ??= pen.getImageData(0, 0, canvas.width, canvas.height);
  drawPointedAt(step);
  details.replaceChildren(...detailsOf(step).map(([tag, text]) => element(tag, text)));
  const beside = (at, size, room) => `${Math.max(0, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
  details.style.left = beside(x, details.offsetWidth, canvas.clientWidth);
  details.style.top = beside(y, details.offsetHeight, canvas.clientHeight);
}

let draggedFrom = null;
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  draggedFrom = event;
  pointAt(stepNear(event.offsetX, event.offsetY), event.offsetX, event.offsetY);
};
canvas.onpointerup = canvas.onpointercancel = () => (draggedFrom = null);
canvas.onpointerleave = (event) => event.pointerType === "mouse" && pointAt(null);
canvas.onpointermove = (event) => {
  if (!draggedFrom) return pointAt(stepNear(event.offsetX, event.offsetY), event.offsetX, event.offsetY);
  pan(timeAxis, draggedFrom.clientX - event.clientX);
  pan(rankAxis, draggedFrom.clientY - event.clientY);
  draggedFrom = event;
};
canvas.ondblclick = byId("reset").onclick = showAll;
canvas.onwheel = (event) => {
  event.preventDefault();
  const pixels = (event.deltaY || event.deltaX) * (event.deltaMode ? 30 : 1);
  if (event.shiftKey) zoom(rankAxis, Math.exp(-pixels / 300), event.offsetY);
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(timeAxis, event.deltaX);
  else zoom(timeAxis, Math.exp(-pixels / 300), event.offsetX);
};
document.onkeydown = (event) => {
  const move = { Left: [timeAxis, -80], Right: [timeAxis, 80], Up: [rankAxis, -80], Down: [rankAxis, 80] };
  if (event.key.startsWith("Arrow")) pan(...move[event.key.slice("Arrow".length)]);
};
byId("time-in").onclick = () => zoom(timeAxis, 2);
byId("time-out").onclick = () => zoom(timeAxis, 1 / 2);
byId("ranks-in").onclick = () => zoom(rankAxis, 2);
byId("ranks-out").onclick = () => zoom(rankAxis, 1 / 2);
byId("show-messages").onchange = byId("show-critical").onchange = redrawSoon;
matchMedia("(prefers-color-scheme: dark)").onchange = redrawSoon;

fillHeading();
redraw();
new ResizeObserver(redraw).observe(canvas);
