// What a user can do to a session. A dialog reads the session anew: a button outlives many refreshes.
import { download, get, mayChange, newKey, pathOf, send } from "../api.js";
import { h } from "../dom.js";
import { beside, count, exact } from "../format.js";
import { button, dialog, field, form, numberInput, numberOrNull } from "../widgets.js";
import { forkDialog } from "./fork.js";
import { budgetUsed } from "./terms.js";

export function sessionActions({ name, status, finish_reason }, refresh) {
  const path = pathOf("sessions", name);
  const change = (fields, key) => send("PATCH", path, fields, key).then(refresh);
  // These take each other's place, and one key lets the focus pass from one to the next.
  const control = (label, action) => button(label, action, { "data-key": "control" });
  const changes = [
    status === "running" && control("Pause", () => change({ status: "paused" })),
    (status === "paused" || finish_reason === "stopped") && control("Resume", () => change({ status: "running" })),
    finish_reason === "max_trials" && control("Add trials", () => addTrials(path, change)),
    finish_reason === "target" && control("Carry on", () => carryOn(path, change)),
    button("Fork", () => forkDialog(path)),
  ];
  return [mayChange() && changes, button("Download CSV", () => download(`${path}/trials?format=csv`, `${name}.csv`))];
}

async function addTrials(path, change) {
  const [session, key] = [await get(path), newKey()];
  const input = numberInput("add_trials", session.max_trials, { min: 1, step: 1, required: true });
  const submit = (values) => change({ add_trials: Number(values.get("add_trials")), status: "running" }, key);
  dialog(`Add trials to ${session.name}`, form("Add", submit, field("How many more", input)));
}

async function carryOn(path, change) {
  const [session, best, key] = [await get(path), await get(`${path}/best`), newKey()];
  const reached = session.matches ? best.gain_interval?.[0] : (best.recommended?.value ?? session.best_value);
  const left = session.max_trials === null ? null : Math.max(0, session.max_trials - budgetUsed(session));
  const submit = (values) => {
    const target = numberOrNull(values.get("target"));
    if (target !== null && (session.direction === "maximize" ? reached >= target : reached <= target)) {
      throw new Error(`It has reached ${beside(reached, [target])}, which meets that target already.`);
    }
    return change({ target, add_trials: Number(values.get("add_trials")) || undefined, status: "running" }, key);
  };
  const more = numberInput("add_trials", left ? 0 : session.max_trials, { min: left ? 0 : 1, step: 1, required: true });
  dialog(
    `Carry on with ${session.name}`,
    h("p.muted", `It stopped on reaching its target of ${exact(session.target)}.`),
    form(
      "Carry on",
      submit,
      field("New target", numberInput("target", null, { placeholder: "None" })),
      left !== null && field("Trials to add", more, `Its budget has ${count(left)} left.`),
    ),
  );
}
