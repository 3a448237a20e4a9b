// The figures that show a sample of trials, parameter by parameter.
import { number } from "../format.js";
import { plain } from "../plot.js";
import { wantsLogScale } from "./progress.js";

const MOST_LINES = 200;
const MOST_LABELS = 8;
const LABEL_LETTERS = 13;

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

export const overTime = (series, trials) => (colours) => ({
  data: dots(trials, colours, (trial) => trial.result, (trial) => series.values[trial.row], series),
  layout: { xaxis: { title: { text: "Trials finished" } }, yaxis: axisOf(series) },
});

export const againstValue = (series, trials) => (colours) => {
  const complete = trials.filter((trial) => trial.value !== null);
  const type = wantsLogScale(complete.map((trial) => trial.value)) ? "log" : "linear";
  return {
    data: dots(complete, colours, (trial) => series.values[trial.row], (trial) => trial.value, series),
    layout: { xaxis: { ...axisOf(series), title: { text: series.name } }, yaxis: { title: { text: "Value" }, type } },
  };
};

/** Drawn as plain lines: Plotly's own parallel coordinates need WebGL, and eval. */
export const parallelCoordinates = (series, trials) => (colours) => {
  const complete = trials.filter((trial) => trial.value !== null);
  const values = trials.map((trial) => trial.value);
  const log = wantsLogScale(complete.map((trial) => trial.value));
  const axes = [...series, { name: "Value", values, log }].map((each) => verticalAxis(each, complete));
  const stride = Math.ceil(complete.length / MOST_LINES);
  const lines = (group, color, opacity) => {
    const members = complete.filter((trial) => trial.group === group).filter((_, i) => i % stride === 0);
    return {
      mode: "lines",
      x: members.flatMap(() => [...axes.keys(), null]),
      y: members.flatMap(({ row }) => [...axes.map((axis) => axis.height(row)), null]),
      line: { color, width: 1 },
      hoverinfo: "skip",
      opacity,
    };
  };
  const label = { showarrow: false, bgcolor: colours.card, font: { size: 11, color: colours.text } };
  const annotations = axes.flatMap((axis, x) => axis.marks.map(([y, text]) => ({ ...label, x, y, text })));
  const ticks = { tickvals: [...axes.keys()], ticktext: axes.map((axis) => twoLines(axis.name)) };
  return {
    data: [lines("other", colours.faint, 0.45), lines("best", colours.best, 0.9)],
    layout: {
      annotations,
      xaxis: { ...ticks, tickangle: 0, range: [-0.4, axes.length - 0.6], gridcolor: colours.muted, fixedrange: true },
      yaxis: { visible: false, range: [-0.1, 1.1], fixedrange: true },
    },
  };
};

/** Long names mostly differ at their ends, so both ends are kept. */
function twoLines(name) {
  if (name.length <= LABEL_LETTERS) return name;
  const breaks = [...name.slice(0, LABEL_LETTERS + 1).matchAll(/[._[]| (?=point|number)/g)];
  const at = breaks.at(-1)?.index || LABEL_LETTERS;
  const rest = name.slice(at).trim();
  return `${name.slice(0, at)}<br>${rest.length > LABEL_LETTERS ? `…${rest.slice(1 - LABEL_LETTERS)}` : rest}`;
}

function verticalAxis({ name, values, log, choices, low, high }, trials) {
  const seen = trials.map(({ row }) => values[row]);
  const ends = [low ?? Math.min(...seen), high ?? Math.max(...seen)];
  const scale = log ? Math.log : Number;
  const share = (value) => (scale(value) - scale(ends[0])) / (scale(ends[1]) - scale(ends[0]) || 1);
  const marks = choices
    ? labelled(choices).map((i) => [share(i), plain(choices[i], 10)])
    : [[-0.05, number(ends[0], 3)], [1.05, number(ends[1], 3)]];
  return { name, marks, height: (row) => share(values[row]) };
}

function dots(trials, colours, x, y, series) {
  const markers = {
    other: { color: colours.accent, size: 5, opacity: 0.4 },
    failed: { color: colours.bad, size: 6, symbol: "x" },
    best: { color: colours.best, size: 6 },
  };
  const setting = ({ row }) => (series.choices ? plain(series.choices[series.values[row]], 40) : number(series.values[row]));
  const text = (trial) => `Trial ${trial.id}<br>${series.name} ${setting(trial)}<br>Value ${number(trial.value)}`;
  return Object.entries(markers).map(([group, marker]) => {
    const members = trials.filter((trial) => trial.group === group);
    return { mode: "markers", x: members.map(x), y: members.map(y), text: members.map(text), hoverinfo: "text", marker };
  });
}

function axisOf({ choices, log }) {
  if (!choices) return { type: log ? "log" : "linear" };
  const tickvals = labelled(choices);
  return { tickvals, ticktext: tickvals.map((i) => plain(choices[i], 16)), range: [-0.5, choices.length - 0.5] };
}

const labelled = (choices) => [...choices.keys()].filter((i) => i % Math.ceil(choices.length / MOST_LABELS) === 0);
