import { keepLive, send } from "./shared.js";

const SCAN_GAP = 1000; // ms between two keys, after which the earlier ones were strays

const live = document.getElementById("live");
const scan = document.getElementById("scan");
const speak = document.getElementById("speak");
const command = (content) => send("POST", live.dataset.commands, content);

let said;
speak.checked = localStorage.speak === "true";
speak.onchange = () => {
  localStorage.speak = speak.checked;
  say(speak.checked ? said || "Alarms will be spoken." : "");
};

function say(text) {
  window.speechSynthesis?.cancel();
  if (text) window.speechSynthesis?.speak(new SpeechSynthesisUtterance(text));
}

keepLive(live, () => {
  const text = document.getElementById("stage").dataset.say;
  if (text !== said && speak.checked) say(text);
  said = text;
  live.querySelector(".checklist :is(.fault, .next)")?.scrollIntoView({ block: "nearest" });
});

/** The choice made in a dialog, or "" if there was none. */
function ask(dialog) {
  const reason = dialog.querySelector("input");
  reason?.form.reset();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "typed" ? reason.value : dialog.returnValue);
  });
}

live.onclick = async ({ target }) => {
  const { command: name, mistake } = target.closest("button")?.dataset ?? {};
  if (!name) return;
  // The unit that was on the screen at the tap: it may leave while a dialog is open.
  const cycle = live.querySelector(".buttons").dataset.cycle;
  const dialog = document.getElementById(name);
  const choice = dialog ? await ask(dialog) : true;
  if (!choice) return;
  if (name === "dismiss") command({ command: name, cycle, mistake, reason: choice });
  else command(["end", "reset"].includes(name) ? { command: name, cycle } : { command: name });
};

scan.onsubmit = (event) => {
  event.preventDefault();
  command({ command: "start", serial: scan.serial.value });
  scan.reset();
  scan.serial.blur();
};

// A scanner types wherever the focus is, and ends with Enter or Tab.
let lastKey = -Infinity;
document.addEventListener("keydown", (event) => {
  const isAltGr = event.ctrlKey && event.altKey;
  const isText = event.key.length === 1 && (isAltGr || !(event.ctrlKey || event.metaKey || event.altKey));
  const isScanning = event.timeStamp - lastKey < SCAN_GAP;
  const isInField = event.target === scan.serial;
  if (event.target.name === "reason") return;
  if (["Enter", "Tab"].includes(event.key) && scan.serial.value && (isScanning || isInField)) {
    event.preventDefault();
    document.querySelector("dialog[open]")?.close("");
    scan.requestSubmit();
  } else if (isText && !isInField && (isScanning || event.key !== " ")) {
    event.preventDefault();
    scan.serial.value = (isScanning ? scan.serial.value : "") + event.key;
    lastKey = event.timeStamp;
  }
});
