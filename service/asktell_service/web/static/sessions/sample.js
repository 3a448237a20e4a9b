// The sample of results that the charts of parameters draw.
import { words } from "../format.js";
import { plain } from "../plot.js";

const MOST_TICKS = 8;

/** The sample's trials, each with its row in the series and its group: best, other or failed. */
export function ranked(sample, direction) {
  const trials = sample.trials.map((id, row) => {
    const value = sample.values[row];
    return { id, row, value, result: sample.results[row], group: value === null ? "failed" : "other" };
  });
  const sign = direction === "maximize" ? -1 : 1;
  const feasible = trials.filter(({ row }) => sample.feasible[row]).sort((a, b) => sign * (a.value - b.value));
  for (const trial of feasible.slice(0, Math.ceil(feasible.length / 10))) trial.group = "best";
  return trials;
}

export const inOrder = (series, names) => series.toSorted((a, b) => names.indexOf(a.parameter) - names.indexOf(b.parameter));

/** [index, label] for some of a choice's values. No two labels read the same. */
export function choiceTicks(choices, letters) {
  const ticks = [...choices.keys()].filter((i) => i % Math.ceil(choices.length / MOST_TICKS) === 0);
  const split = ticks.map((i) => words(choices[i]));
  const labels = split.map((own) => {
    if (own.join("").length <= letters) return own.join("");
    const telling = own.map((word) => (split.length > 1 && split.every((other) => other.includes(word)) ? "…" : word));
    const text = [...telling.join("").replace(/…+/g, "…")];
    return (text.length <= letters ? text : [...text.slice(0, letters / 2 - 1), "…", ...text.slice(-letters / 2)]).join("");
  });
  const clash = new Set(labels).size < labels.length;
  return ticks.map((i, k) => [i, plain(clash ? `${i + 1}: ${labels[k]}` : labels[k])]);
}
