// A product's pages. Each action is one request, after which the console draws the page anew.
import { drafts } from "./drafts.js";
import { morph } from "./morph.js";
import { send } from "./shared.js";
import { upload } from "./upload.js";

const POLL = 1000; // ms, while the console works
const main = document.querySelector("main");
const draftKey = (field) => `${location.pathname}#${field.id}`;
let queue = Promise.resolve(), waiting = 0, polling;

/** One request at a time, so that no older drawing replaces a newer one. */
function inTurn(work) {
  waiting++;
  return (queue = queue.then(() => (waiting--, work())).catch(reportError));
}

/** It is left to the last in the queue: an earlier drawing would undo a tick that is still to be sent. */
async function redraw() {
  if (waiting) return;
  const answer = await fetch(location.href).catch(() => null);
  if (answer?.status === 401) return location.reload();
  const html = answer?.ok && (await answer.text().catch(() => null));
  if (waiting) return;
  if (!html) return redrawSoon();
  morph(main, new DOMParser().parseFromString(html, "text/html").querySelector("main"));
  settle();
}

function redrawSoon() {
  clearTimeout(polling);
  polling = setTimeout(() => inTurn(redraw), POLL);
}

function settle() {
  for (const field of main.querySelectorAll("[data-keep]")) {
    const text = drafts.get(draftKey(field)) ?? field.defaultValue;
    if (field.value !== text) field.value = text;
  }
  main.querySelectorAll(".choice[open]").forEach(offerSteps);
  for (const box of main.querySelectorAll("[data-step] td > [type=checkbox]")) box.checked = box.defaultChecked;
  for (const list of main.querySelectorAll("select")) list.selectedIndex = Math.max(0, [...list].findIndex((each) => each.defaultSelected));
  for (const note of main.querySelectorAll("[data-draft]")) note.hidden = !drafts.get(note.dataset.draft);
  const focused = document.activeElement;
  const isIdle = focused === document.body || focused.matches("[type=file], #pasted:placeholder-shown");
  if (isIdle) main.querySelector("#go, #signer")?.focus({ preventScroll: true });
  if ("busy" in main.dataset) redrawSoon();
}

/** Only as its list opens: every step offers every other, and a hundred steps would make 10,000 boxes. */
function offerSteps(choice) {
  const own = choice.closest("[data-step]"), after = JSON.parse(choice.dataset.after);
  const labels = [...main.querySelectorAll("[data-step]")].filter((row) => row !== own).map(({ dataset: { step } }) => {
    const label = Object.assign(document.createElement("label"), { dir: "auto" });
    label.append(Object.assign(document.createElement("input"), { type: "checkbox", name: "after", value: step }), " ", step);
    return label;
  });
  const list = choice.lastElementChild;
  if (list.textContent !== labels.map((label) => label.textContent).join("")) list.replaceChildren(...labels);
  for (const box of list.querySelectorAll("input")) box.checked = after.includes(box.value);
}

/** `fields` are those whose text is being sent. Their drafts go once it is saved, unless typing went on. */
function act(method, path, content, fields = []) {
  const texts = fields.map((field) => field.value);
  return inTurn(async () => {
    const answer = await send(method, `${main.dataset.api}/${path}`, content);
    if (answer) {
      fields.forEach((field, at) => field.value === texts[at] && drafts.drop(draftKey(field)));
      showEffect(await answer.json().catch(() => null));
    }
    await redraw();
  });
}

function showEffect(lines) {
  const effect = document.getElementById("effect");
  if (!effect) return;
  effect.hidden = !lines?.length;
  effect.lastChild.replaceChildren(...(lines ?? []).map((textContent) => Object.assign(document.createElement("li"), { textContent })));
}

/** The keys of procedure.yaml that a field in a step's row states. */
function stated(field, row) {
  if (field.name === "after") {
    const after = [...row.querySelectorAll("[name=after]:checked")].map((box) => box.value);
    return { after, must_follow: null, may_precede: null };
  }
  const value = field.type === "checkbox" ? field.checked : field.value.trim();
  return { [field.name]: (field.name === "title" && value === row.dataset.step ? null : value) || null };
}

function saveField(field) {
  const row = field.closest("[data-step]");
  if (row) act("PATCH", "steps", { step: row.dataset.step, changes: stated(field, row) }, [field]);
}

function addFiles(files, { dataset: { into } }) {
  upload(files, `${main.dataset.api}/upload?into=${into}`, document.getElementById(`uploads-${into}`), () => inTurn(redraw));
}

main.addEventListener("input", ({ target, inputType }) => {
  if (target.matches("[data-keep]")) drafts.set(draftKey(target), target.value);
  if (target.id === "pasted" && inputType === "insertFromPaste" && /[\t\n]/.test(target.value)) target.form.requestSubmit();
});
main.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return saveField(target);
  addFiles(target.files, target);
  target.value = "";
});
main.addEventListener("click", ({ target, detail }) => {
  const { dataset } = target.closest("button") ?? {};
  const method = dataset && ["post", "patch", "delete"].find((each) => each in dataset);
  // The second half of a double click would fall on the button that has taken this one's place.
  if (!method || detail > 1 || (dataset.question && !confirm(dataset.question))) return;
  act(method.toUpperCase(), dataset[method], JSON.parse(dataset.body ?? "{}"));
});
main.addEventListener("click", ({ target }) => target.closest(".choice:not([open])") && offerSteps(target.closest(".choice")));
main.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target, fields = [...form.querySelectorAll("[data-keep]")];
  const content = { ...JSON.parse(form.dataset.body ?? "{}"), ...Object.fromEntries(new FormData(form)) };
  if (form.id !== "create") return act("POST", form.dataset.post, content, fields);
  const answer = await send("POST", "/api/products", content);
  if (!answer) return;
  drafts.drop(draftKey(fields[0]));
  location = `/products/${encodeURIComponent((await answer.json()).name)}`;
});
document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, textarea, select") || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = CSS.escape(event.key.toLowerCase());
  if (main.querySelector(`[data-key="${key}"]`)) queue.then(() => main.querySelector(`[data-key="${key}"]`)?.click());
});
document.addEventListener("click", ({ target }) => main.querySelectorAll(".choice[open]").forEach((each) => (each.open = each.contains(target))));
// A file that misses its target would otherwise be opened in place of the page.
document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  const chooser = (event.target.closest(".drop") ?? main).querySelector("[type=file]");
  if (chooser) addFiles(event.dataTransfer.files, chooser);
});

settle();
for (const field of main.querySelectorAll("[data-step] [data-keep]")) if (field.value !== field.defaultValue) saveField(field);
