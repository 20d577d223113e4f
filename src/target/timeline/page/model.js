// Reads the data that page.c wrote, and puts its facts into words.
const data = JSON.parse(document.getElementById("data").textContent);

// Steps that look alike in the chart. The keys name colours in style.css.
const GROUPS = {
  send: "send",
  forward: "receive and send",
  reduce: "receive, add and send",
  receive: "receive",
  local: "local copy or sum",
};
const KINDS = {
  s: { group: "send", words: "send" },
  rcs: { group: "forward", words: "receive, keep and send" },
  rrs: { group: "reduce", words: "receive, add and send" },
  rrcs: { group: "reduce", words: "receive, add, keep and send" },
  r: { group: "receive", words: "receive" },
  rrc: { group: "receive", words: "receive and add" },
  cpy: { group: "local", words: "local copy" },
  re: { group: "local", words: "local sum" },
  nop: { group: null, words: "wait" },
};

// A rank takes one unit of height, which its threadblocks share as lanes.
const RANK_MARGIN = 0.15;
function readBlocks() {
  const ofRank = Array.from({ length: data.ranks }, () => []);
  const all = data.blocks.map(([rank, channel, stepCount, latency]) => {
    const block = { rank, channel, stepCount, latency: latency * data.tick, steps: [] };
    block.id = ofRank[rank].push(block) - 1;
    return block;
  });
  for (const block of all) {
    block.height = (1 - 2 * RANK_MARGIN) / ofRank[block.rank].length;
    block.middle = block.rank + RANK_MARGIN + (block.id + 0.5) * block.height;
  }
  return all;
}

function readSteps(blocks) {
  const all = [];
  for (const block of blocks) {
    for (let id = 0; id < block.stepCount; id++) {
      const [kind, count, start, end, , , line, sendLine] = data.steps[all.length];
      const step = {
        block, id, kind, line, sendLine,
        group: KINDS[kind].group,
        bytes: count * data.chunkBytes,
        start: start * data.tick,
        end: end * data.tick,
        receiver: null, sender: null, cause: null, isCritical: false,
      };
      all.push(step);
      block.steps.push(step);
    }
  }
  all.forEach((step, number) => {
    const [, , , , receiver, cause] = data.steps[number];
    if (receiver >= 0) {
      step.receiver = all[receiver];
      step.receiver.sender = step;
    }
    if (cause >= 0) step.cause = all[cause];
  });
  return all;
}

const blocks = readBlocks();
const steps = readSteps(blocks);
const criticalPath = [];
for (let step = steps[data.last]; step; step = step.cause) {
  step.isCritical = true;
  criticalPath.push(step);
}
criticalPath.reverse();

const arrivalOf = (send) => send.end + send.block.latency;
const rounded = (value, digits) => String(Number(value.toPrecision(digits)));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function scaled(value, base, units, digits) {
  let unit = 0;
  for (; value >= base && unit < units.length - 1; unit++) value /= base;
  return `${rounded(value, digits)} ${units[unit]}`;
}
const timeText = (seconds, digits = 4) =>
  seconds ? scaled(Number((seconds * 1e9).toPrecision(12)), 1000, ["ns", "\u00b5s", "ms", "s"], digits) : "0";
const sizeText = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"], 4);
const rateText = (rate) => scaled(rate, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"], 3);
const stepName = (step) => `rank ${step.block.rank}, threadblock ${step.block.id}, step ${step.id}`;

function causeText(step) {
  const cause = step.cause;
  if (!cause) return null;
  if (cause === step.sender) return `Waited for the message from ${stepName(cause)}`;
  if (cause.block === step.block) return "Followed the step before it";
  if (cause.block.rank === step.block.rank) return `Waited for ${stepName(cause)}`;
  return `Waited for room on its connection, until ${stepName(cause)}`;
}

// Pairs of a tag and its text.
function detailsOf(step) {
  const rows = [["strong", `${KINDS[step.kind].words} (${step.kind})${step.isCritical ? ", on the critical path" : ""}`]];
  const say = (text) => text && rows.push(["span", text]);
  const duration = step.end - step.start;
  say(`${stepName(step)}, channel ${step.block.channel}`);
  const from = step.sender ? ` from rank ${step.sender.block.rank}` : "";
  const to = step.receiver ? ` to rank ${step.receiver.block.rank}` : "";
  if (step.group) say(`${sizeText(step.bytes)}${from}${to}${duration ? ` at ${rateText(step.bytes / duration)}` : ""}`);
  say(duration ? `${timeText(step.start)} to ${timeText(step.end)} (${timeText(duration)})` : `At ${timeText(step.end)}`);
  if (step.receiver) say(`Arrives at ${timeText(arrivalOf(step))}`);
  say(causeText(step));
  for (const number of new Set([step.line, step.sendLine])) {
    if (number < 0) continue;
    const [file, line, text] = data.lines[number];
    rows.push(["small", `${data.files[file]}:${line}`], ["code", text]);
  }
  return rows;
}

function criticalPathShares() {
  let sending = 0;
  let local = 0;
  for (const step of criticalPath) {
    if (step.receiver) sending += step.end - step.start;
    else local += step.end - step.start;
  }
  const shares = { sending, latency: data.seconds - sending - local, "local work": local };
  return Object.entries(shares)
    .map(([name, seconds]) => [name, Math.round((100 * seconds) / data.seconds)])
    .filter(([, percent]) => percent > 0)
    .map(([name, percent]) => `${percent}% ${name}`)
    .join(", ");
}
