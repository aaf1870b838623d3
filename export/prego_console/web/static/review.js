import { send, tell } from "./shared.js";

const MARKS = { r: "real", f: "false", u: "open" };
const MOVES = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 };

const cases = [...document.querySelectorAll(".case")];
const panel = document.getElementById("panel");
let wanted, shown; // `shown` is unset while a case loads, so that none is marked unseen

const path = (item) => `/review/${encodeURIComponent(item.dataset.case)}`;

async function show(item) {
  if (!item) return;
  [wanted, shown] = [item, undefined];
  const answer = await fetch(path(item)).catch(() => null);
  const html = answer?.ok && (await answer.text());
  if (wanted !== item) return;
  if (!html) return tell("The console has not answered.");
  panel.innerHTML = html;
  cases.forEach((each) => each.setAttribute("aria-current", each === item));
  item.scrollIntoView({ block: "nearest" });
  shown = item;
}

async function mark(value) {
  const item = shown;
  if (!item || !(await send("PUT", `/api${path(item)}`, { mark: value }))) return;
  const count = document.querySelector("[aria-current] .count");
  count.textContent = Number(count.textContent) + (value === "open") - (item.dataset.mark === "open");
  item.dataset.mark = value;
  if (value !== "open" && wanted === item) show(cases[cases.indexOf(item) + 1]);
}

cases.forEach((item) => (item.onclick = () => show(item)));
panel?.addEventListener("click", ({ target }) => {
  const value = target.closest("[data-set]")?.dataset.set;
  if (value) mark(value);
});
document.addEventListener("keydown", (event) => {
  if (event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (key in MARKS && !event.repeat) mark(MARKS[key]);
  else if (key in MOVES) show(cases[cases.indexOf(wanted) + MOVES[key]]);
  else return;
  event.preventDefault();
});
show(cases[0]);
