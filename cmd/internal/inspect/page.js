// Draws the plots and the map, and moves the cursor. Peers' text goes only into textContent, where it cannot become markup.
"use strict";

/**
 * The types of page.go and worldmap.go.
 * @typedef {{peer: number, name: string, class: string, lines: number[][]}} Link
 * @typedef {{title: string, label: string, owner: number, class: string}} Thing
 * @typedef {{at: number, total: number, marks: number[]}} Frame
 * @typedef {{things: Thing[], frames: Frame[], left: number, top: number, side: number, flat: boolean}} World
 */

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
  return found;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, String(value));
  made.textContent = text;
  return made;
}

/** @param {number} ms A time, which is shown in a form that --at takes. */
function clock(ms) {
  const tenths = Math.round(ms / 100), minutes = Math.floor(tenths / 600);
  return `${minutes >= 60 ? `${Math.floor(minutes / 60)}h` : ""}${minutes ? `${minutes % 60}m` : ""}${(tenths % 600) / 10}s`
    .replace("h0m0s", "h").replace("m0s", "m");
}

const mapSize = 10000, plotSize = 1000; // of their own coordinates
const trailTime = 8000; // ms
/** @type {{links: Link[], world: World}} */
const { links, world } = JSON.parse(element("data", HTMLScriptElement).text);
const slider = element("time", HTMLInputElement);
const playButton = element("play", HTMLButtonElement);
const duration = Number(slider.max);
/** @type {Set<string>} */
const hiddenPeers = new Set();
let timer = 0;

/**
 * Returns a line's path, with a gap wherever the link did not exist.
 * @param {number[]} line The start, end and height of each step.
 * @param {number} top
 */
function stepPath(line, top) {
  const x = (/** @type {number} */ ms) => (plotSize * ms) / Math.max(duration, 1);
  let path = "";
  for (let i = 0; i < line.length; i += 3) {
    const y = plotSize * (1 - line[i + 2] / top), follows = i > 0 && line[i] <= line[i - 2];
    path += `${follows ? `V${y}` : `M${x(line[i])} ${y}`}H${x(line[i + 1])}`;
  }
  return path;
}

/** @param {Element} plot */
function drawPlot(plot) {
  const top = Number(plot.getAttribute("data-top")), indexes = String(plot.getAttribute("data-lines")).trim().split(" ");
  for (const link of links) {
    indexes.forEach((index, n) => {
      const d = stepPath(link.lines[Number(index)], top);
      plot.append(shape("path", { d, class: n > 0 ? `${link.class} dashed` : link.class, "data-peer": link.peer }));
    });
  }
}

/**
 * @param {number[]} line
 * @param {number} ms
 */
function heightAt(line, ms) {
  for (let i = 0; i < line.length; i += 3) {
    const from = line[i] <= 1000 ? 0 : line[i]; // a capture's first sample comes within a second
    if (from <= ms && ms <= line[i + 1]) return line[i + 2];
  }
  return undefined;
}

/** @param {number} ms */
function showFigures(ms) {
  const table = element("figures", HTMLTableSectionElement);
  table.replaceChildren();
  for (const link of links) {
    const heights = link.lines.map((line) => heightAt(line, ms));
    if (hiddenPeers.has(String(link.peer)) || heights.every((height) => height === undefined)) continue;
    const row = table.insertRow();
    row.className = link.class;
    for (const text of [link.name, ...heights.map((height) => height?.toFixed(height && height < 10 ? 1 : 0) ?? "-")]) {
      row.insertCell().textContent = text;
    }
  }
}

/**
 * Shows which way each avatar has come.
 * @param {Frame[]} frames
 */
function trails(frames) {
  /** @type {Map<Thing, number[]>} */
  const points = new Map();
  for (const { marks } of frames) {
    for (let i = 0; i < marks.length; i += 3) {
      const thing = world.things[marks[i]];
      if (thing.label && !hiddenPeers.has(String(thing.owner))) points.set(thing, [...(points.get(thing) ?? []), marks[i + 1], marks[i + 2]]);
    }
  }
  return [...points].map(([thing, trail]) => shape("polyline", { points: trail.join(" "), class: thing.class }));
}

/** @param {Frame[]} frames The last few, of which the newest is drawn. */
function drawMap(frames) {
  const frame = frames[frames.length - 1], shapes = trails(frames);
  for (let i = 0; i < frame.marks.length; i += 3) {
    const thing = world.things[frame.marks[i]], cx = frame.marks[i + 1], cy = frame.marks[i + 2];
    if (hiddenPeers.has(String(thing.owner))) continue;
    const right = world.left + (cx * world.side) / mapSize, down = world.top + (cy * world.side) / mapSize;
    const where = `x ${right.toFixed(1)}, ${world.flat ? `y ${(-down).toFixed(1)}` : `z ${down.toFixed(1)}`}`;
    const dot = shape("circle", { cx, cy, r: thing.label ? 140 : 65, class: thing.class });
    dot.append(shape("title", {}, `${thing.title}, at ${where}`));
    shapes.push(dot);
    if (thing.label) shapes.push(shape("text", { x: cx, y: cy - 220 }, thing.label));
  }
  element("map", SVGSVGElement).replaceChildren(...shapes);
  const drawn = frame.marks.length / 3, count = drawn < frame.total ? `${drawn} of ${frame.total}` : drawn;
  element("caption", HTMLElement).textContent =
    `${count} ${frame.total === 1 ? "object" : "objects"} at ${clock(frame.at)}, ${Math.round(world.side)} m across. Point at one for its name.`;
}

/** @param {number} ms */
function seek(ms) {
  slider.valueAsNumber = ms;
  const now = slider.valueAsNumber;
  element("cursor", HTMLElement).style.left = `${(100 * now) / Math.max(duration, 1)}%`;
  element("now", HTMLOutputElement).value = clock(now);
  showFigures(now);
  const past = world.frames.filter((frame, i) => i === 0 || frame.at <= now);
  if (past.length > 0) drawMap(past.filter((frame, i) => frame.at > now - trailTime || i === past.length - 1));
}

function togglePlay() {
  const tick = 100, step = Math.max(tick, duration / 300); // a long capture plays in half a minute
  clearInterval(timer);
  if (!timer && slider.valueAsNumber >= duration) seek(0);
  timer = timer ? 0 : setInterval(() => (slider.valueAsNumber < duration ? seek(slider.valueAsNumber + step) : togglePlay()), tick);
  playButton.textContent = timer ? "Pause" : "Play";
}

playButton.addEventListener("click", togglePlay);
slider.addEventListener("input", () => seek(slider.valueAsNumber));
slider.addEventListener("keydown", (event) => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!direction) return;
  event.preventDefault(); // the slider's own step is a millisecond
  seek(slider.valueAsNumber + direction * 1000);
});
document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  const axis = event.target.closest(".area")?.getBoundingClientRect(), row = event.target.closest("[data-at]");
  if (axis) seek((duration * (event.clientX - axis.left)) / axis.width);
  if (row) seek(Number(row.getAttribute("data-at")));
  if (row) slider.scrollIntoView({ block: "nearest" });
});
element("legend", HTMLElement).addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  hiddenPeers[target.checked ? "delete" : "add"](target.value);
  for (const part of document.querySelectorAll(`[data-peer="${target.value}"]`)) part.classList.toggle("off", !target.checked);
  seek(slider.valueAsNumber);
});
document.querySelectorAll(".plot svg").forEach(drawPlot);
seek(0);
