// What a user can do to a session. Each reads the session anew: a button outlives many refreshes.
import { download, get, pathOf, send } from "../api.js";
import { h } from "../dom.js";
import { button, checkbox, dialog, field, form, select } from "../widgets.js";
import { algorithms, budgetUsed } from "./summary.js";

const NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9._\\-]{0,99}";
const MOST_RANGES = 100;

export function sessionActions({ name, status, finish_reason }, refresh) {
  const path = pathOf("sessions", name);
  const change = (fields) => send("PATCH", path, fields).then(refresh);
  return [
    status === "running" && button("Pause", () => change({ status: "paused" })),
    (status === "paused" || finish_reason === "stopped") && button("Resume", () => change({ status: "running" })),
    finish_reason === "max_trials" && button("Add trials", async () => addTrials(await get(path), change)),
    button("Fork", async () => fork(await get(path), path)),
    button("Download CSV", () => download(`${path}/trials?format=csv`, `${name}.csv`)),
  ];
}

function addTrials(session, change) {
  const input = h("input", { name: "more", type: "number", min: 1, value: session.max_trials, required: true });
  const submit = (values) => change({ max_trials: budgetUsed(session) + Number(values.get("more")) });
  dialog(`Add trials to ${session.name}`, form("Add", submit, field("How many more", input)));
}

function fork(session, path) {
  const ranged = Object.entries(session.space)
    .filter(([, spec]) => spec.type === "float" || spec.type === "int")
    .slice(0, MOST_RANGES);
  const submit = async (values) => {
    const child = await send("POST", `${path}/fork`, {
      name: values.get("name"),
      max_trials: numberOrNull(values.get("max_trials")),
      algorithm: values.get("algorithm"),
      noisy: values.has("noisy"),
      space: { ...session.space, ...Object.fromEntries(ranged.map((entry) => editedRange(entry, values))) },
    });
    location.hash = `#/sessions/${child.name}`;
  };
  const name = { name: "name", value: `${session.name.slice(0, 95)}-fork`, required: true, pattern: NAME_PATTERN };
  const budget = { name: "max_trials", type: "number", min: 1, value: session.max_trials, placeholder: "No limit" };
  dialog(
    `Fork ${session.name}`,
    h("p.muted", "The fork starts from what this session has learned. Point your workers at its name."),
    form(
      "Make the fork",
      submit,
      field("Name", h("input", { ...name, title: "Letters, digits, dots, dashes and underscores" })),
      field("Trials", h("input", budget)),
      field("Algorithm", select({ name: "algorithm" }, algorithms(), session.algorithm)),
      checkbox({ name: "noisy", checked: session.noisy }, "Noisy: the same parameters give different values"),
      ranged.length > 0 && h("details", h("summary", "Change ranges"), h("div.ranges", ranged.map(rangeInputs))),
    ),
  );
}

function rangeInputs([name, spec]) {
  const input = (end) =>
    h("input", { name: `${end} ${name}`, "aria-label": `${name} ${end}`, type: "number", step: "any", value: spec[end] });
  return [h("span", name), input("low"), input("high")];
}

function editedRange([name, spec], values) {
  const [low, high] = ["low", "high"].map((end) => numberOrNull(values.get(`${end} ${name}`)));
  // The old start may be outside the new range, or off its steps.
  const fits = spec.start >= (low ?? -Infinity) && spec.start <= (high ?? Infinity) && (!spec.step || low === spec.low);
  return [name, { ...spec, low, high, start: fits ? spec.start : null }];
}

const numberOrNull = (text) => (text === "" ? null : Number(text));
