import { morph } from "./morph.js";

const SILENT_AFTER = 3500; // ms; the console sends a sign of life every second

// A page is hidden until its script runs, since a click or a key before that would be lost.
document.body.classList.remove("loading");
document.querySelector("[autofocus]")?.focus();

/** Keep `element` as the console draws it, and show the page's `lost` template whenever that cannot be done. */
export function keepLive(element, onChange = () => {}) {
  const lost = document.getElementById("lost").innerHTML;
  let source, heard = performance.now();

  function draw(html) {
    // In a document of its own, the copy fetches no pictures.
    morph(element, Object.assign(new DOMParser().parseFromString("", "text/html").importNode(element), { innerHTML: html }));
    onChange();
  }

  function connect() {
    source?.close();
    source = new EventSource(element.dataset.stream);
    source.onmessage = ({ data }) => {
      heard = performance.now();
      if (data !== "null") draw(JSON.parse(data));
    };
    source.onerror = async () => {
      if (source.readyState !== EventSource.CLOSED) return;
      const answer = await fetch("/api/stations").catch(() => null);
      if (answer?.status === 401) location.reload();
    };
  }

  function lose() {
    draw(lost);
    heard = performance.now();
    connect();
  }

  setInterval(() => performance.now() - heard > SILENT_AFTER && lose(), 250);
  // A tablet's timers stand still while it sleeps.
  document.addEventListener("visibilitychange", () => (document.hidden ? draw(lost) : lose()));
  connect();
}

/** The answer, if the console accepted it. Otherwise the user is told why not. */
export async function send(method, url, content) {
  try {
    const headers = { "Content-Type": "application/json" };
    const answer = await fetch(url, { method, headers, body: JSON.stringify(content), signal: AbortSignal.timeout(8000) });
    if (answer.ok) return answer;
    if (answer.status === 413) throw new RangeError();
    const { detail } = await answer.json();
    tell(detail[0]?.msg ?? detail);
  } catch (error) {
    tell(error instanceof RangeError ? "That is too much text at once." : "The console has not answered.");
  }
  return false;
}

let hiding;

export function tell(text) {
  const toast = document.getElementById("toast");
  toast.textContent = text;
  toast.hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(() => (toast.hidden = true), 8000);
}
