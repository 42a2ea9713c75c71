"use strict";
// Text from the fabric reaches the page through textContent alone.
const byId = (id) => document.getElementById(id);
const fabric = JSON.parse(byId("data").textContent);
const view = byId("view");
const boxes = fabric.units.map((_, unit) => byId("u" + unit));
const LISTED = 200;
// The least scale at which a label of 12 pixels can be read.
const READABLE = 0.7;
const whole = [0, 0, fabric.width, fabric.height];
let frame;

function setFrame(next) {
  frame = next;
  view.setAttribute("viewBox", frame.join(" "));
  view.style.setProperty("--shrink", Math.min(1, Math.max(frame[2], 1300) / Math.max(fabric.width, 1300)));
}

// Shows these rectangles, with room around them.
function fit(rects, least = 0) {
  const edge = (pick, end) => rects.map(end).reduce((a, b) => pick(a, b));
  const [left, top] = [0, 1].map((axis) => edge(Math.min, (rect) => rect[axis]));
  const [right, bottom] = [0, 1].map((axis) => edge(Math.max, (rect) => rect[axis] + rect[axis + 2]));
  const margin = Math.max(50, (right - left) / 35);
  const [width, height] = [Math.max(right - left + 2 * margin, least), bottom - top + 2 * margin];
  setFrame([(left + right - width) / 2, (top + bottom - height) / 2, width, height]);
}

function fitUnits(units) {
  if (units.length) fit(units.map((unit) => fabric.units[unit][1]), Math.min(fabric.width, 1100));
}

function zoom(factor, x = frame[0] + frame[2] / 2, y = frame[1] + frame[3] / 2) {
  factor = Math.min(Math.max(factor, 150 / frame[2]), (4 * fabric.width) / frame[2]);
  setFrame([x - (x - frame[0]) * factor, y - (y - frame[1]) * factor, frame[2] * factor, frame[3] * factor]);
}

// Shows all, unless no label could then be read. Then it starts at the worst problem, or a leaf.
function openReadably() {
  fit([whole]);
  const [width, height] = [view.clientWidth / READABLE, view.clientHeight / READABLE];
  if (!fabric.units.length || !width || (frame[2] <= width && frame[3] <= height)) return;
  const lowest = fabric.units.reduce((a, b) => (b[1][1] > a[1][1] ? b : a));
  const [x, y] = (fabric.units[fabric.problems[0]?.units[0]] ?? lowest)[1];
  const within = (middle, size, start, all) =>
    size >= all ? start + (all - size) / 2 : Math.min(Math.max(middle - size / 2, start), start + all - size);
  setFrame([within(x, width, frame[0], frame[2]), within(y, height, frame[1], frame[3]), width, height]);
}

function element(tag, text) {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

function entry(text, note, action, severity = "") {
  const button = element("button", text);
  button.append(element("small", note));
  button.className = severity;
  button.onclick = action;
  return button;
}

// Fills a part of the side panel, a page of `items` at a time.
function list(id, heading, items, toEntry, count = LISTED) {
  const entries = items.slice(0, count).map(toEntry);
  const more = () => list(id, heading, items, toEntry, count + LISTED);
  if (items.length > count) entries.push(entry("Show more", `${items.length - count} are left`, more));
  byId(id).replaceChildren(...heading, ...entries);
}

// Dims all but the `matches` and their `neighbours`, and draws the cables between the two.
function light(matches, neighbours = []) {
  const [strong, weak] = [new Set(matches), new Set(neighbours)];
  boxes.forEach((box, unit) => {
    box.classList.toggle("match", strong.has(unit));
    box.classList.toggle("lit", strong.has(unit) || weak.has(unit));
  });
  view.classList.toggle("narrowed", strong.size > 0);
  const end = (unit, other) => {
    const [x, y, width, height] = fabric.units[unit][1];
    return `${x + width / 2} ${fabric.units[other][1][1] > y ? y + height : y}`;
  };
  byId("own").setAttribute("d", [...weak].map((unit) => `M${end(matches[0], unit)}L${end(unit, matches[0])}`).join(""));
}

const address = (node) => `${node.guid} · LID ${node.lid}`;
const hasBox = (id) => fabric.nodes[id]?.units.some((unit) => fabric.units[unit][0] === id);

// Lists a node's ports, and gives the boxes that it concerns.
function select(id) {
  const node = fabric.nodes[id];
  if (!node) return [];
  const portEntry = ([port, rate, far, farPort]) => {
    const isHere = (it) => (it.node === id && it.port === port) || (it.node === far && it.port === farPort);
    const problem = fabric.problems.find(isHere);
    const peer = far === null ? "unknown" : `${fabric.nodes[far].name} port ${farPort}`;
    const note = problem ? `${rate} · ${problem.message}` : rate;
    return entry(`${port} ↔ ${peer}`, note, () => fitUnits(select(far)), problem?.severity);
  };
  list("details", [element("h2", node.name), element("p", address(node))], node.ports, portEntry);
  byId("details").parentNode.scrollTop = 0;
  const peers = hasBox(id) ? node.ports.map((port) => port[2]).filter(hasBox) : [];
  const neighbours = peers.map((far) => fabric.nodes[far].units[0]);
  light(node.units, neighbours);
  return [...node.units, ...neighbours];
}

// Gives the nodes that have every word in their name or GUID, after one with that LID.
function search() {
  const query = byId("search").value.trim().toLowerCase();
  const words = query.split(/\s+/);
  const found = [];
  fabric.nodes.forEach((node, id) => {
    if (!node || !query) return;
    const name = node.name.toLowerCase();
    // A few digits are in most GUIDs.
    const has = (word) => name.includes(word) || (word.length > 5 && node.guid.includes(word.replaceAll(":", "")));
    if (query.replace(/^lid\s*/, "") === String(node.lid)) found.unshift(id);
    else if (words.every(has)) found.push(id);
  });
  const heading = query ? [element("h2", `${found.length} ${found.length === 1 ? "match" : "matches"}`)] : [];
  const result = (id) => entry(fabric.nodes[id].name, address(fabric.nodes[id]), () => fitUnits(select(id)));
  list("results", heading, found, result);
  byId("details").replaceChildren();
  light(found.flatMap((id) => fabric.nodes[id].units));
  return found;
}

function showMatches() {
  const found = search();
  fitUnits(found.length === 1 ? select(found[0]) : found.flatMap((id) => fabric.nodes[id].units));
}

function problemEntry(problem, index) {
  const show = () => {
    select(problem.node);
    fitUnits(problem.units);
  };
  return entry(`${index + 1}. ${problem.place}`, problem.message, show, problem.severity);
}

const pointAt = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(view.getScreenCTM().inverse());
let drag = null;
view.onpointerdown = (event) => (drag = { held: pointAt(event), x: event.clientX, y: event.clientY, moved: false });
window.onpointermove = (event) => {
  if (!drag || !event.buttons) return;
  drag.moved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > 4;
  const now = pointAt(event);
  if (drag.moved) setFrame([frame[0] + drag.held.x - now.x, frame[1] + drag.held.y - now.y, frame[2], frame[3]]);
};
window.onpointerup = (event) => {
  const isClick = drag && !drag.moved;
  drag = null;
  if (!isClick) return;
  const unit = boxes.indexOf(event.target.closest(".unit"));
  if (unit < 0) search();
  else select(fabric.units[unit][0]);
};
view.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { x, y } = pointAt(event);
  zoom(Math.exp(event.deltaY * (event.deltaMode ? 0.05 : 0.002)), x, y);
}, { passive: false });
byId("in").onclick = () => zoom(1 / 1.5);
byId("out").onclick = () => zoom(1.5);
byId("fit").onclick = () => fit([whole]);
byId("search").oninput = search;
byId("search").onkeydown = (event) => {
  if (event.key === "Enter") showMatches();
};
window.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
};

view.querySelector("path.bad, .unit").before(byId("own"));
byId("summary").textContent = fabric.summary;
if (fabric.problems.length) list("problems", [element("h2", "Problems, the worst first")], fabric.problems, problemEntry);
openReadably();
byId("search").value = new URLSearchParams(location.hash.slice(1)).get("find") ?? "";
showMatches();
