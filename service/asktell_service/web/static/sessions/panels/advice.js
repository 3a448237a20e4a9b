// What to do next.
import { h, show } from "../../dom.js";
import { note } from "../../widgets.js";

export function advicePanel() {
  const element = h("div.stack.tight");
  return {
    element,
    live: true,
    update: ({ session, insights }) => show(element, howToStart(session), insights.advice.map(({ text, level }) => note(text, level))),
  };
}

function howToStart({ name, status, counts }) {
  if (status !== "running" || Object.values(counts).some(Boolean)) return null;
  return note(["Waiting for a worker. Point your game at the session ", h("code", name), ", and this page fills in."]);
}
