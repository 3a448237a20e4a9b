// The form that uploads a table, with every option that a refusal may ask for.
import { upload } from "../api.js";
import { h } from "../dom.js";
import { percent } from "../format.js";
import { bar, card, field, form, select } from "../widgets.js";
import { OPTIONS, byLabels } from "./options.js";

const GUESS = ["", "Work it out"];
const DELIMITERS = [GUESS, ["comma", "Comma"], ["semicolon", "Semicolon"], ["tab", "Tab"], ["pipe", "Bar: |"], ["space", "Spaces"]];
const DECIMALS = [GUESS, ["point", "Point: 1.5"], ["comma", "Comma: 1,5"]];

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

export function uploadCard() {
  const options = h("details", h("summary", "How to read it"), optionFields());
  const [meter, words] = [bar(0, "Upload"), h("p.muted", { role: "status" })];
  const progress = h("div.stack.tight", { hidden: true }, meter, words);
  const report = (share) => {
    progress.hidden = false;
    words.textContent = share < 1 ? `Sending the file: ${percent(share)}` : "Reading the file…";
    if (share < 1) meter.value = share;
    else meter.removeAttribute("value");
  };
  const submit = async (values) => {
    const { file, na, text, ...others } = Object.fromEntries(values);
    const query = { ...others, file_name: file.name, na: lines(na), text: lines(text) };
    report(0);
    try {
      const dataset = await upload("v1/datasets", query, file, report);
      location.hash = `#/datasets/${dataset.name}`;
    } catch (error) {
      const message = byLabels(error.message);
      options.open ||= message !== error.message;
      throw new Error(message);
    } finally {
      progress.hidden = true;
    }
  };
  return card(
    { title: "Find the groups in a table", hint: "One row for each player, match or item: CSV, Excel (.xlsx), Parquet, NPY or JSON." },
    form("Upload", submit, field("File", h("input", { name: "file", type: "file", required: true })), options, progress),
  );
}

function optionFields() {
  const guessed = (name, more) => h("input", { name, placeholder: GUESS[1], ...more });
  return h(
    "div.tiles",
    field("Name", h("input", { name: "name", placeholder: "From the file's name" })),
    field(OPTIONS.sheet, guessed("sheet"), "Of a workbook with several"),
    field(OPTIONS.delimiter, select({ name: "delimiter" }, DELIMITERS)),
    field(OPTIONS.decimal, select({ name: "decimal" }, DECIMALS)),
    field(OPTIONS.header, guessed("header", { type: "number", min: 0 }), "0 if there is none"),
    field(OPTIONS.encoding, guessed("encoding"), "Such as cp1251 or shift_jis"),
    field(OPTIONS.na, h("textarea", { name: "na", rows: 2 }), "Such as DNF; one on each line"),
    field(OPTIONS.text, h("textarea", { name: "text", rows: 2 }), "Their names; one on each line"),
  );
}
