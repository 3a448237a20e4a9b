// One uploaded table: choose its columns and start a clustering.
import { get, pathOf, send } from "../api.js";
import { h } from "../dom.js";
import { count, plural, range } from "../format.js";
import { card, checkbox, field, form, note, select } from "../widgets.js";
import { freeName } from "./names.js";

const MISSING = [
  ["drop", "Leave the row out"],
  ["mean", "Fill in the column's average"],
  ["error", "Stop and tell me"],
];

export function datasetPage({ name }) {
  const element = h("div.stack");
  return {
    element,
    async load() {
      if (element.hasChildNodes()) return;
      const dataset = await get(pathOf("datasets", name));
      const size = `${plural(dataset.rows, "row")}, ${plural(dataset.columns.length, "column")}`;
      element.append(
        h("div", h("h1", dataset.name), h("p.muted", size)),
        ...dataset.warnings.map((warning) => note(warning, "warning")),
        card({ title: "What should the groups be based on?" }, settings(dataset)),
      );
    },
  };
}

function settings(dataset) {
  // Inputs hold a column's position: a form would change line breaks in its name.
  const columnName = (position) => dataset.columns[position].name;
  const submit = async (values) => {
    if (!values.has("column")) throw new Error("Choose at least one column.");
    const job = await send("POST", "v1/clusterings", {
      name: await freeName("clusterings", `${dataset.name}-groups`),
      dataset: dataset.name,
      k: Number(values.get("k")) || "auto",
      columns: values.getAll("column").map(columnName),
      id_column: values.get("id") ? columnName(values.get("id")) : undefined,
      missing: values.get("missing"),
      standardize: values.has("standardize"),
    });
    location.hash = `#/clusterings/${job.name}`;
  };
  const ids = [["", "Work it out"], ...dataset.columns.map((column, position) => [position, column.name])];
  return form(
    "Find groups",
    submit,
    h("fieldset", h("legend", "Columns"), h("div.tiles", dataset.columns.map(columnChoice))),
    h(
      "div.tiles",
      field("Number of groups", h("input", { name: "k", type: "number", min: 1, placeholder: "Work it out" })),
      field("Column that names a row", select({ name: "id" }, ids)),
      field("If a number is missing", select({ name: "missing" }, MISSING)),
    ),
    checkbox({ name: "standardize", checked: dataset.header }, "Give every column the same weight, whatever its units"),
  );
}

function columnChoice(column, position) {
  const numeric = column.kind === "number";
  const facts = [numeric && range(column), column.missing && `${count(column.missing)} missing`, column.left_out];
  return checkbox(
    { name: "column", value: position, checked: numeric && !column.left_out },
    column.name,
    h("p.muted", facts.filter(Boolean).join("; ")),
  );
}
