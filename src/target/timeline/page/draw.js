// Draws the part of the timeline that is in view.
const canvas = document.getElementById("chart");
const pen = canvas.getContext("2d");
const MARGIN = { left: 72, top: 24, right: 12, bottom: 2 };
const MOST_BAR_HEIGHT = 30;

// Beyond this many pixels of line for each pixel of the chart, messages would hide everything else.
const MOST_MESSAGE_INK = 0.6;

// Each axis shows from `low` to `high`, between `least` and `most`, and from the pixel `first` to `last`.
const axis = (least, most, narrowest) => ({ least, most, narrowest, low: least, high: most, first: 0, last: 1 });
const duration = data.seconds || 1e-6;
const timeAxis = axis(-0.006 * duration, 1.006 * duration, 1e-7 * duration);
const thinnestLane = blocks.reduce((least, block) => Math.min(least, block.height), 1);
const rankAxis = axis(0, data.ranks, Math.min(1, 8 * thinnestLane));
const pixelsPerUnit = (along) => (along.last - along.first) / (along.high - along.low);
const pixelOf = (along, value) => along.first + (value - along.low) * pixelsPerUnit(along);
const valueAt = (along, pixel) => along.low + (pixel - along.first) / pixelsPerUnit(along);
const xOf = (seconds) => pixelOf(timeAxis, seconds);
const yOf = (block) => pixelOf(rankAxis, block.middle);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function fitCanvas() {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  Object.assign(timeAxis, { first: MARGIN.left, last: width - MARGIN.right });
  Object.assign(rankAxis, { first: MARGIN.top, last: height - MARGIN.bottom });
}

function clipTo(left, right) {
  pen.beginPath();
  pen.rect(left, rankAxis.first, right - left, rankAxis.last - rankAxis.first);
  pen.clip();
}

function drawRanks() {
  const height = pixelsPerUnit(rankAxis);
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2(15 / height)));
  const [band, faint, rule] = ["band", "faint", "rule"].map(colour);
  pen.save();
  clipTo(0, timeAxis.last);
  pen.textAlign = "left";
  for (let rank = Math.floor(rankAxis.low / stride) * stride; rank < rankAxis.high; rank += stride) {
    const top = pixelOf(rankAxis, rank);
    pen.fillStyle = band;
    if ((rank / stride) % 2 === 0) pen.fillRect(0, top, timeAxis.last, height * stride);
    pen.fillStyle = faint;
    const middle = (Math.max(top, rankAxis.first) + Math.min(top + height, rankAxis.last)) / 2;
    pen.fillText(`rank ${rank}`, 4, stride > 1 ? top + 7 : middle);
  }
  pen.fillStyle = rule;
  for (let rank = data.nodeRanks; rank < data.ranks && data.nodeRanks * height > 12; rank += data.nodeRanks)
    pen.fillRect(0, Math.round(pixelOf(rankAxis, rank)), timeAxis.last, 1);
  pen.restore();
}

function drawTimeScale() {
  const wanted = 110 / pixelsPerUnit(timeAxis);
  const power = 10 ** Math.floor(Math.log10(wanted));
  const stride = power * [1, 2, 5, 10].find((factor) => factor * power >= wanted);
  const [faint, rule] = ["faint", "rule"].map(colour);
  for (let tick = Math.max(0, Math.ceil(timeAxis.low / stride)); tick * stride <= timeAxis.high; tick++) {
    const x = Math.round(xOf(tick * stride));
    pen.fillStyle = rule;
    pen.fillRect(x, rankAxis.first - 4, 1, rankAxis.last - rankAxis.first + 4);
    pen.fillStyle = faint;
    pen.textAlign = x > timeAxis.last - 24 ? "right" : "center";
    pen.fillText(timeText(tick * stride, 10), x, rankAxis.first - 12);
  }
}

// A step that takes no time is still a visible tick. Thin lanes overlap, but leave a gap between ranks.
function boxOf(step) {
  const band = (1 - 2 * RANK_MARGIN) * pixelsPerUnit(rankAxis);
  const bandTop = pixelOf(rankAxis, step.block.rank + RANK_MARGIN);
  const lane = step.block.height * pixelsPerUnit(rankAxis);
  const height = Math.min(MOST_BAR_HEIGHT, Math.max(lane * 0.82, Math.min(2.5, band), 1));
  const top = Math.min(Math.max(yOf(step.block) - height / 2, bandTop), bandTop + band - height);
  const left = Math.max(xOf(step.start), timeAxis.first - 4);
  const width = Math.min(xOf(step.end), timeAxis.last + 4) - left;
  const least = height > 8 ? 3 : 1.5;
  return [width < least ? left - (least - width) / 2 : left, top, Math.max(width, least), height];
}

function stepsInView() {
  const shown = [];
  for (const block of blocks) {
    if (block.middle + block.height < rankAxis.low || block.middle - block.height > rankAxis.high) continue;
    for (const step of block.steps)
      if (step.group && step.end >= timeAxis.low && step.start <= timeAxis.high) shown.push(step);
  }
  return shown;
}

function drawSteps(shown) {
  for (const group of Object.keys(GROUPS)) {
    pen.fillStyle = colour(group);
    for (const step of shown) {
      if (step.group !== group) continue;
      const [left, top, width, height] = boxOf(step);
      pen.fillRect(left, top, width > 5 ? width - 1 : width, height);
    }
  }
}

function drawLabels(shown) {
  pen.fillStyle = "#10151c";
  pen.textAlign = "center";
  for (const step of shown) {
    const [left, top, width, height] = boxOf(step);
    if (!step.receiver || height < 12 || width < 72) continue;
    const size = width > 150 ? `${sizeText(step.bytes)} ` : "";
    pen.fillText(`${size}to rank ${step.receiver.block.rank}`, left + width / 2, top + height / 2 + 0.5);
  }
}

function strokeLine([fromX, fromY, toX, toY]) {
  pen.beginPath();
  pen.moveTo(fromX, fromY);
  pen.lineTo(toX, toY);
  pen.stroke();
}

const messageLine = (send) => [xOf(send.end), yOf(send.block), xOf(arrivalOf(send)), yOf(send.receiver.block)];

// Gives a notice if there are too many to draw.
function drawMessages() {
  const inView = (block) => block.middle >= rankAxis.low && block.middle <= rankAxis.high;
  const lines = steps
    .filter((step) => step.receiver && arrivalOf(step) >= timeAxis.low && step.end <= timeAxis.high)
    .filter((send) => inView(send.block) || inView(send.receiver.block))
    .map(messageLine);
  const [width, height] = [timeAxis.last - timeAxis.first, rankAxis.last - rankAxis.first];
  const lengthOf = ([a, b, c, d]) => Math.hypot(Math.min(Math.abs(c - a), width), Math.min(Math.abs(d - b), height));
  const ink = lines.reduce((sum, line) => sum + lengthOf(line), 0) / (width * height);
  if (ink > MOST_MESSAGE_INK)
    return `${counted(lines.length, "message")} in view are too dense to draw: zoom in, or point at a step.`;
  pen.strokeStyle = colour("message");
  pen.globalAlpha = Math.max(0.18, 0.8 - 5 * ink);
  lines.forEach(strokeLine);
  pen.globalAlpha = 1;
  return "";
}

function drawCriticalPath() {
  pen.strokeStyle = colour("critical");
  pen.lineWidth = 2;
  for (const step of criticalPath) {
    if (step.end < timeAxis.low || (step.cause ?? step).end > timeAxis.high) continue;
    if (step.group && step.start <= timeAxis.high) pen.strokeRect(...boxOf(step));
    if (step.cause && step.cause.block !== step.block)
      strokeLine([xOf(step.cause.end), yOf(step.cause.block), xOf(step.start), yOf(step.block)]);
  }
}

function drawPointedAt(step) {
  pen.save();
  clipTo(timeAxis.first, timeAxis.last);
  pen.strokeStyle = colour("ink");
  pen.lineWidth = 2;
  pen.strokeRect(...boxOf(step));
  for (const send of [step.sender, step]) if (send?.receiver) strokeLine(messageLine(send));
  pen.restore();
}

// Gives the steps that it drew, and a notice of anything that it left out.
function drawChart({ withMessages, withCriticalPath }) {
  fitCanvas();
  drawRanks();
  drawTimeScale();
  pen.save();
  clipTo(timeAxis.first, timeAxis.last);
  const shown = stepsInView();
  drawSteps(shown);
  const notice = withMessages ? drawMessages() : "";
  if (withCriticalPath) drawCriticalPath();
  drawLabels(shown);
  pen.restore();
  return { shown, notice };
}
