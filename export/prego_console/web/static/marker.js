// Marking the steps of one video, on a timeline under its picture.
import { drafts } from "./drafts.js";
import { Marks } from "./marks.js";
import { send, tell } from "./shared.js";

const SPEEDS = [0.5, 1, 1.5, 2, 3, 4];
const NUDGE = 0.2, LEAP = 2, NEAR = 0.25; // seconds
const OUTLINES = { box: "#8ab4ff", part: "#f0f" };
const GRIP = 7; // pixels around a mark's edge

const element = (id) => document.getElementById(id);
const { home, query, version, ...given } = element("marker").dataset;
const duration = Number(given.duration), steps = JSON.parse(given.steps);
const video = document.querySelector("video"), coming = element("coming");
const draftKey = `${home}/marks${query}`, draft = drafts.get(draftKey);
const marks = new Marks(draft?.list ?? JSON.parse(given.marks), draft?.open);
let selected = null, boxing = "box"; // what a drag on the picture draws: the unit's "box", or the step's "part"

const percent = (share) => `${100 * share}%`;
const clamp = (value, most) => Math.min(Math.max(value, 0), most);
const seek = (time) => (video.currentTime = clamp(time, duration));
const colour = (name) => steps.find((step) => step.name === name)?.colour ?? "#888";
const options = (chosen) => [...new Set([...steps.map((step) => step.name), chosen])].filter(Boolean).map((name) => new Option(name, name, false, name === chosen));

// The picture at each mark's end comes from a second player, so that the first need not move.
const still = Object.assign(document.createElement("video"), { muted: true, preload: "auto" });
const stills = new Map();
let seeking = new Promise((resolve) => (still.onloadeddata = resolve));

function stillAt(time) {
  if (!stills.has(time)) {
    seeking = seeking.then(() => new Promise((resolve) => Object.assign(still, { onseeked: resolve, currentTime: time })));
    stills.set(time, (seeking = seeking.then(() => createImageBitmap(still, { resizeWidth: 256 }))));
  }
  return stills.get(time);
}

async function drawStill(canvas, mark) {
  const picture = await stillAt(mark.end), pen = canvas.getContext("2d");
  const { width, height } = Object.assign(canvas, { width: picture.width, height: picture.height });
  pen.drawImage(picture, 0, 0);
  for (const [kind, strokeStyle] of Object.entries(OUTLINES)) {
    Object.assign(pen, { strokeStyle, lineWidth: 3 });
    if (mark[kind]) pen.strokeRect(...mark[kind].map((share, at) => share * (at % 2 ? height : width)));
  }
}

const rows = new WeakMap();

/** It is made anew only when its mark has changed, so that a key is as quick with a hundred marks. */
function row(mark) {
  const shown = JSON.stringify(mark);
  if (rows.get(mark)?.shown !== shown) rows.set(mark, { shown, item: newRow(mark) });
  return Object.assign(rows.get(mark).item, { ariaCurrent: mark === selected });
}

function newRow(mark) {
  const item = element("mark").content.firstElementChild.cloneNode(true), list = item.querySelector("select");
  item.style.borderLeftColor = colour(mark.step);
  item.querySelector("small").textContent = `${mark.start.toFixed(1)} to ${mark.end.toFixed(1)} s`;
  item.querySelector(".doubt").textContent = mark.doubt;
  item.onclick = ({ target }) => target.closest("select") || select(mark);
  list.append(...options(mark.step));
  list.onchange = () => change(() => Object.assign(mark, { step: list.value, doubt: null }));
  drawStill(item.querySelector("canvas"), mark);
  return item;
}

function bar(mark) {
  const drawn = Object.assign(document.createElement("div"), { textContent: mark.step, title: mark.step });
  const end = mark.end ?? Math.max(video.currentTime, mark.start);
  Object.assign(drawn.style, { left: percent(mark.start / duration), width: percent((end - mark.start) / duration), backgroundColor: colour(mark.step) });
  drawn.classList.toggle("unsure", Boolean(mark.doubt));
  drawn.ariaCurrent = mark === selected || mark === marks.open;
  return drawn;
}

function drawPlayer() {
  element("bars").replaceChildren(...[...marks.list, ...(marks.open ? [marks.open] : [])].map(bar));
  element("playhead").style.left = percent(video.currentTime / duration);
  element("clock").textContent = `${video.currentTime.toFixed(1)} of ${duration.toFixed(1)} s · ${video.playbackRate}×`;
  for (const kind in OUTLINES) {
    const box = selected && Math.abs(selected.end - video.currentTime) < NEAR && selected[kind];
    element(kind).hidden = !box;
    if (box) ["left", "top", "width", "height"].forEach((side, at) => (element(kind).style[side] = percent(box[at])));
  }
}

function draw() {
  if (!marks.list.includes(selected)) selected = null;
  const items = new Set(marks.list.map(row)), list = element("marks");
  for (const old of [...list.children]) if (!items.has(old)) old.remove();
  [...items].forEach((item, at) => list.children[at] === item || list.insertBefore(item, list.children[at] ?? null));
  element("marks").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  element("boxing").hidden = boxing !== "part";
  element("hint").hidden = marks.list.length > 1;
  element("draft").hidden = !drafts.get(draftKey);
  drawPlayer();
}

function keep() {
  drafts.set(draftKey, { list: marks.list, open: marks.open, version });
  draw();
}

function change(edit) {
  marks.remember();
  edit();
  keep();
}

function select(mark) {
  if (!mark) return;
  video.pause();
  seek((selected = mark).end);
  draw();
}

/** The first step after the latest one that has no mark yet. */
function suggest() {
  const marked = [...marks.list, marks.open].filter(Boolean).map((mark) => mark.step);
  const from = steps.findIndex((step) => step.name === marked.at(-1)) + 1;
  const free = [...steps.slice(from), ...steps].find((step) => !marked.includes(step.name));
  coming.replaceChildren(...options(free?.name ?? marked.at(-1)));
}

function finish() {
  selected = marks.finish(video.currentTime) ?? selected;
}

async function save() {
  change(finish);
  const lacking = steps.filter((step) => marks.list.filter((mark) => mark.step === step.name).length < step.expected);
  if (marks.open) return tell(`“${marks.open.step}” has no end yet. Move to its end, and press E.`);
  if (lacking.length && marks.list.length && !(await isCorrectWithout(lacking))) return;
  const answer = await send("PUT", `/api${home}/marks${query}`, { marks: marks.list, version });
  if (!answer) return;
  drafts.drop(draftKey);
  const { next } = await answer.json();
  location = next ? `${home}/marks?video=${encodeURIComponent(next)}` : home;
}

function isCorrectWithout(lacking) {
  const dialog = Object.assign(element("lacking"), { returnValue: "" });
  dialog.querySelector("span").textContent = lacking.map(({ name, expected }) => (expected > 1 ? `some of the ${expected} “${name}”` : `“${name}”`)).join(", ");
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "save")));
}

const onSelected = (edit) => () => (selected ? change(() => edit(selected)) : tell("First choose a mark, with J or K."));
const faster = (by) => (video.playbackRate = SPEEDS[clamp(SPEEDS.indexOf(video.playbackRate) + by, SPEEDS.length - 1)]);
const turn = (by) => (coming.selectedIndex = clamp(coming.selectedIndex + by, coming.length - 1));

const REPEATING = {
  ArrowLeft: (event) => seek(video.currentTime - (event.shiftKey ? LEAP : NUDGE)),
  ArrowRight: (event) => seek(video.currentTime + (event.shiftKey ? LEAP : NUDGE)),
  ArrowUp: () => turn(-1),
  ArrowDown: () => turn(1),
  j: () => select(marks.list[marks.list.indexOf(selected) + 1]),
  k: () => select(selected ? marks.list[marks.list.indexOf(selected) - 1] : marks.list.at(-1)),
  z: () => (marks.undo(), suggest(), keep()),
};
const KEYS = {
  ...REPEATING,
  " ": () => (video.paused ? video.play().catch(() => {}) : video.pause()),
  "-": () => faster(-1),
  "+": () => faster(1),
  "=": () => faster(1),
  s: () => coming.value && change(() => (finish(), marks.begin(coming.value, video.currentTime), suggest())),
  e: () => (marks.open ? change(finish) : tell("First press S where the step starts.")),
  i: onSelected((mark) => marks.move(mark, "start", video.currentTime)),
  o: onSelected((mark) => marks.move(mark, "end", video.currentTime)),
  b: onSelected((mark) => (mark[boxing] = null)),
  p: () => ((boxing = boxing === "part" ? "box" : "part"), select(selected), draw()),
  Delete: onSelected((mark) => (marks.remove(mark), suggest())),
  Backspace: () => KEYS.Delete(),
  Enter: save,
};

/** Without a picture, a mark would be made blind. */
const press = (key, event) => (element("picture").hidden && key !== "Enter") || KEYS[key](event);

document.addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const isOthers = event.target.closest("input, dialog") || (key === "Enter" && event.target.matches("a, button, select"));
  const isChoosing = event.target.matches("#marks select") && key.startsWith("Arrow");
  if (!(key in KEYS) || isOthers || isChoosing || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  event.preventDefault();
  if (!event.repeat || key in REPEATING) press(key, event);
});
for (const button of document.querySelectorAll("[data-key]")) {
  button.onclick = (event) => (event.detail && button.blur(), press(button.dataset.key, event));
}
coming.onchange = () => coming.blur();
element("discard").onclick = () => (drafts.drop(draftKey), location.reload());

/** `begin` gets where the pointer went down, as shares of `area`, and returns what to do as it moves. */
function onDrag(area, begin) {
  area.onpointerdown = (event) => {
    const { left, top, width, height } = area.getBoundingClientRect();
    const where = ({ clientX, clientY }) => [clamp((clientX - left) / width, 1), clamp((clientY - top) / height, 1)];
    const before = JSON.stringify(marks.list), move = begin(...where(event));
    area.setPointerCapture(event.pointerId);
    area.onpointermove = (moved) => (move?.(...where(moved)), drawPlayer());
    area.onlostpointercapture = () => {
      area.onpointermove = null;
      before === JSON.stringify(marks.list) ? draw() : keep();
    };
  };
}

onDrag(element("timeline"), (share) => {
  const time = share * duration, reach = (GRIP / element("timeline").clientWidth) * duration;
  const edges = marks.list.flatMap((mark) => ["start", "end"].map((edge) => ({ mark, edge, gap: Math.abs(mark[edge] - time) })));
  const held = edges.filter(({ gap }) => gap < reach).sort((one, other) => one.gap - other.gap)[0];
  selected = held?.mark ?? marks.list.find((mark) => mark.start <= time && time <= mark.end) ?? selected;
  if (held) marks.remember();
  seek(time);
  return (to) => (seek(to * duration), held && marks.move(held.mark, held.edge, to * duration));
});

onDrag(element("picture"), (x, y) => {
  if (!selected) return tell("A box belongs to the end of a step. First choose a mark, with J or K.");
  if (Math.abs(selected.end - video.currentTime) >= NEAR) return select(selected), tell("This is the step's end. Draw the box here.");
  marks.remember();
  seek(selected.end);
  return (toX, toY) => {
    const box = [Math.min(x, toX), Math.min(y, toY), Math.abs(toX - x), Math.abs(toY - y)];
    if (Math.min(box[2], box[3]) > 0.01) selected[boxing] = box;
  };
});

async function load() {
  const url = `${home}/preview${query}`, answer = await fetch(url, { headers: { Range: "bytes=0-0" } }).catch(() => null);
  if (!answer || answer.status === 202) return setTimeout(load, 500);
  if (!answer.ok) return (element("waiting").textContent = `This video cannot be shown. ${(await answer.json()).detail}`);
  video.src = still.src = url;
}

const follow = () => (drawPlayer(), video.paused || requestAnimationFrame(follow));
video.onplay = follow;
video.onseeking = video.onratechange = drawPlayer;
video.onloadeddata = () => {
  element("picture").style.aspectRatio = video.videoWidth / video.videoHeight;
  element("picture").style.setProperty("--aspect", video.videoWidth / video.videoHeight);
  [element("waiting").hidden, element("picture").hidden] = [true, false];
  const asked = marks.list.find((mark) => mark.step === decodeURIComponent(location.hash.slice(1)));
  if (asked) boxing = "part";
  if (marks.open) seek(marks.open.start);
  else select(asked ?? (draft ? marks.list.at(-1) : marks.list.find((mark) => mark.doubt)));
};
element("draft").firstChild.textContent = draft && draft.version !== version
  ? "Other marks were saved after you began these changes. Saving replaces those."
  : "Your changes are kept in this browser until you save them.";
suggest();
draw();
load();
