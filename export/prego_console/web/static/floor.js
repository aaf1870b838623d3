import { keepLive } from "./shared.js";

keepLive(document.getElementById("live"));
