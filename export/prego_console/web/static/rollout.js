import { keepLive, send } from "./shared.js";

const live = document.getElementById("live");
keepLive(live);

live.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-order]");
  if (!button || (button.dataset.question && !confirm(button.dataset.question))) return;
  button.disabled = true;
  await send("POST", "/api/rollout", JSON.parse(button.dataset.order));
  button.disabled = false;
});
