// One uploaded table: choose its columns and start a clustering. #/datasets/TABLE/JOB starts from
// the settings of an earlier job.
import { get, mayChange, pathOf, remove, send } from "../api.js";
import { h } from "../dom.js";
import { count, digitsToTellApart, measure, number, plural, range } from "../format.js";
import { button, card, checkbox, field, form, longName, note, select } from "../widgets.js";
import { OPTIONS, byLabels } from "./options.js";

const MISSING = [
  ["drop", "Leave the row out"],
  ["mean", "Fill in the column's average"],
  ["error", "Stop and tell me"],
];
// Of an earlier job; the form has no place for them.
const CARRIED = ["method", "restarts", "max_iterations", "tolerance", "seed", "order_by", "series_by", "smooth"];

export function datasetPage({ name }) {
  const element = h("div.stack");
  const jobName = location.hash.split("/")[3];
  return {
    element,
    async load() {
      if (element.hasChildNodes()) return;
      const dataset = await get(pathOf("datasets", name));
      const earlier = jobName ? await get(pathOf("clusterings", jobName)).catch(() => ({})) : {};
      const size = `${plural(dataset.rows, "row")}, ${plural(dataset.columns.length, "column")}`;
      const doubt = dataset.perhaps_id && `'${dataset.perhaps_id}' may be an id. If it is, choose it as “${OPTIONS.id_column}”.`;
      const choices = mayChange() ? settings(dataset, earlier) : h("div.tiles", dataset.columns.map((column) => h("div", about(column))));
      element.append(
        h("div", h("h1", longName(dataset.name)), h("p.muted", size)),
        ...(dataset.columns.some((column) => column.low !== null) ? [] : [withoutNumbers(dataset)]),
        ...[...dataset.warnings, doubt].filter(Boolean).map((warning) => note(byLabels(warning), "warning")),
        card({ title: mayChange() ? "What should the groups be based on?" : "Columns" }, choices),
      );
    },
  };
}

function withoutNumbers({ name }) {
  const discard = async () => {
    await remove(pathOf("datasets", name));
    location.hash = "#/clusterings";
  };
  const words = "If it should have, upload it again and say how to read it. Or tick columns of text below, to group by their categories.";
  return card({ title: "This table has no numbers", hint: words, tools: mayChange() && button("Discard it", discard) });
}

function settings(dataset, earlier) {
  // Inputs hold a column's position: a form would change line breaks in its name.
  const names = dataset.columns.map((column) => column.name);
  const find = (given) => {
    if (typeof given !== "string") return given ?? -1;
    return names.includes(given) ? names.indexOf(given) : names.findIndex((name) => name.toLowerCase() === given.toLowerCase());
  };
  const roles = [earlier.order_by, earlier.series_by].map(find);
  const usual = [...names.keys()].filter((i) => !dataset.columns[i].left_out && !roles.includes(i));
  const chosen = new Set(earlier.columns?.map(find) ?? usual);
  const choices = dataset.columns.map((column, i) => checkbox({ name: "column", value: i, checked: chosen.has(i) }, about(column)));

  const ids = select({ name: "id" }, [["", "Work it out"], ...names.entries()], find(earlier.id_column));
  const spareId = () => {
    for (const box of choices.map((choice) => choice.querySelector("input"))) {
      const isId = box.value === ids.value;
      if (isId || box.disabled) box.checked = !isId && usual.includes(Number(box.value));
      box.disabled = isId;
    }
  };
  ids.addEventListener("change", spareId);
  spareId();

  const submit = async (values) => {
    const ticked = values.getAll("column").map(Number);
    if (ticked.length === 0) throw new Error("Choose at least one column.");
    // Left to the server, the usual choice comes with its reasons.
    const isUsual = String(ticked) === String(usual.filter((i) => String(i) !== ids.value));
    const job = await send("POST", "v1/clusterings", {
      ...Object.fromEntries(CARRIED.map((name) => [name, earlier[name]])),
      name: await freeName(`${dataset.name.slice(0, 80)}-groups`),
      dataset: dataset.name,
      k: Number(values.get("k")) || "auto",
      columns: isUsual ? undefined : ticked.map((i) => names[i]),
      id_column: ids.value ? names[ids.value] : undefined,
      missing: values.get("missing"),
      standardize: values.has("standardize"),
      transform: values.has("transform") ? "auto" : "none",
    });
    location.hash = `#/clusterings/${job.name}`;
  };
  const k = h("input", { name: "k", type: "number", min: 1, placeholder: "Work it out", value: Number(earlier.k) || null });
  return form(
    "Find groups",
    submit,
    h("fieldset", h("legend", OPTIONS.columns), h("div.tiles", choices)),
    h(
      "div.tiles",
      field("Number of groups", k),
      field(OPTIONS.id_column, ids),
      field("If a number is missing", select({ name: "missing" }, MISSING, earlier.missing)),
    ),
    checkbox({ name: "standardize", checked: earlier.standardize ?? dataset.header }, "Give every column the same weight, whatever its units"),
    checkbox({ name: "transform", checked: earlier.transform !== "none" }, OPTIONS.transform),
  );
}

function about(column) {
  const digits = digitsToTellApart([column.low, column.high]);
  const end = (value) => (column.unit ? measure(value, column.unit) : number(value, digits));
  const facts = [column.low !== null && range(column, end), column.missing && `${count(column.missing)} missing`, column.left_out];
  return [longName(column.name), h("p.muted", facts.filter(Boolean).join("; "))];
}

/** `stem`, numbered if a job has it. With too many to check, the server picks a name. */
async function freeName(stem) {
  const { items, next } = await get("v1/clusterings", { search: stem, limit: 1000 });
  if (next) return undefined;
  const taken = new Set(items.map(({ name }) => name));
  let name = stem;
  for (let copy = 2; taken.has(name); copy++) name = `${stem}-${copy}`;
  return name;
}
