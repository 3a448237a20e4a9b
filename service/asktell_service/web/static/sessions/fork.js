// The dialog that forks a session. It sends only what the user changed; the server keeps the rest.
import { get, newKey, send } from "../api.js";
import { h, show } from "../dom.js";
import { exact, parameter } from "../format.js";
import { checkbox, dialog, field, form, longName, numberInput, numberOrNull, select } from "../widgets.js";
import { readRules, writeRule } from "./rule-text.js";

const ENDS = ["low", "high"];

export async function forkDialog(path) {
  const [session, algorithms, key] = [...(await Promise.all([get(path), knownAlgorithms()])), newKey()];
  const metTarget = session.finish_reason === "target";
  const ranges = rangesEditor(session.space);
  const rules = rulesEditor(session);
  const submit = async (values) => {
    const chosen = {
      max_trials: numberOrNull(values.get("max_trials")),
      target: numberOrNull(values.get("target")),
      algorithm: values.get("algorithm"),
      noisy: values.has("noisy"),
      rules: rules.edited(),
    };
    const child = await send("POST", `${path}/fork`, { name: values.get("name").trim(), ...chosen, ranges: ranges.edited }, key);
    location.hash = `#/sessions/${child.name}`;
  };
  const aboutTarget = metTarget && `This session met its target of ${exact(session.target)}, which would stop the fork too.`;
  dialog(
    `Fork ${session.name}`,
    h("p.muted", "The fork starts from what this session has learned. Point your workers at its name."),
    form(
      "Make the fork",
      submit,
      field("Name", h("input", { name: "name", value: `${session.name.slice(0, 95)}-fork`, required: true })),
      field("Trials", numberInput("max_trials", session.max_trials, { min: 1, step: 1, placeholder: "No limit" })),
      field("Target", numberInput("target", metTarget ? null : session.target, { placeholder: "None" }), aboutTarget),
      field("Algorithm", select({ name: "algorithm" }, algorithms.map((name) => [name, name]), session.algorithm)),
      checkbox({ name: "noisy", checked: session.noisy }, "Noisy: the same parameters give different values"),
      ranges.element,
      rules.element,
    ),
  );
}

async function knownAlgorithms() {
  return (await get("openapi.json")).components.schemas.Fork.properties.algorithm.enum;
}

/** `edited()` is undefined while the text is the parent's. */
function rulesEditor({ space, rules }) {
  const text = (rules ?? []).map(writeRule).join("\n");
  const input = h("textarea", { name: "rules", rows: 4, spellcheck: false }, text);
  const hint = "One on each line, such as str + dex = 30, or near <= far. No trial will break one.";
  const hasNumbers = Object.values(space).some(({ type }) => type === "float" || type === "int");
  return {
    edited: () => (input.value === text ? undefined : readRules(input.value)),
    element: hasNumbers && h("details", h("summary", "Change rules"), field("Rules", input, hint)),
  };
}

/** `edited` holds the ends that differ from the parent's, by parameter. */
function rangesEditor(space) {
  const edited = Object.create(null);
  const rows = Object.entries(space).filter(([, spec]) => "low" in spec).map(([name, spec]) => {
    const remark = h("p.muted");
    const inputs = ENDS.map((end) => {
      const varies = Array.isArray(spec[end]);
      const label = { "aria-label": `${name} ${end}`, placeholder: varies ? "Varies" : "None", required: spec.type === "int" };
      return numberInput(null, varies ? null : spec[end], { ...label, step: spec.type === "int" ? 1 : "any", oninput });
    });
    function oninput() {
      const typed = ENDS.map((end, i) => [end, numberOrNull(inputs[i].value)]);
      const changed = typed.filter(([end, value]) => value !== (Array.isArray(spec[end]) ? null : spec[end]));
      edited[name] = changed.length ? Object.fromEntries(changed) : undefined;
      show(remark, consequences(spec, edited[name] ?? {}));
    }
    return h("fieldset", { name: `ranges.${name}`, "aria-label": name }, longName(name), inputs, remark);
  });
  const heads = ["", "Low", "High"].map((text) => h("span.muted", text));
  return { edited, element: rows.length > 0 && h("details", h("summary", "Change ranges"), h("div.ranges", heads, rows)) };
}

/** What new ends do to the parameter's other fields. */
function consequences({ start, step, type }, { low = null, high = null }) {
  const outside = [start ?? []].flat(Infinity).some((value) => value < (low ?? value) || value > (high ?? value));
  const stepped = low !== null && step > (type === "int" ? 1 : 0);
  return [
    stepped && `It keeps its steps of ${exact(step)}, from the first at or above ${exact(low)}. `,
    outside && `Its start (${parameter(start, 15)}) lies outside, so the fork has none for it.`,
  ];
}
