// What good trials share, in parallel coordinates.
import { h } from "../../dom.js";
import { count, digitsToTellApart, number } from "../../format.js";
import { chart, draw, wantsLogScale, wrapped } from "../../plot.js";
import { card, empty } from "../../widgets.js";
import { choiceTicks, inOrder, ranked } from "../sample.js";

const MOST_LINES = 200;
const AXIS_PIXELS = 85;
const LABEL_LETTERS = 12;

export function parallelPanel() {
  const plot = chart("Parallel coordinates");
  const waiting = empty("There is nothing to draw yet.");
  const leftOut = h("p.muted");
  const hint = "Each line is a trial; the best tenth are orange.";
  const element = card({ title: "What good trials share", hint }, waiting, plot, leftOut);
  return {
    element,
    async update({ session, insights: { sample, importance } }) {
      const trials = ranked(sample, session.direction).filter((trial) => trial.value !== null);
      // In self-play a score says as much about the opponent as about the trial.
      element.hidden = session.matches === "self" || sample.series.length === 0 || sample.trials.length === 0;
      waiting.hidden = trials.length > 0;
      plot.hidden = !waiting.hidden;
      const room = Math.max(2, Math.floor(plot.clientWidth / AXIS_PIXELS) - 1);
      leftOut.hidden = plot.hidden || sample.series.length <= room;
      leftOut.textContent = `The ${importance ? "most important" : "first"} ${room} of ${count(sample.series.length)} fit here.`;
      const series = inOrder(sample.series, Object.keys(importance?.shares ?? session.space)).slice(0, room);
      const result = { name: "Value", values: sample.values, log: wantsLogScale(trials.map((trial) => trial.value)) };
      if (!plot.hidden && !element.hidden) await draw(plot, figure([...series, result], trials));
    },
  };
}

/** Drawn as plain lines: Plotly's own parallel coordinates need WebGL, and eval. */
const figure = (series, trials) => (colours) => {
  const axes = series.map((each) => verticalAxis(each, trials));
  const stride = Math.ceil(trials.length / MOST_LINES);
  const lines = (group, color, opacity) => {
    const members = trials.filter((trial) => trial.group === group).filter((_, i) => i % stride === 0);
    // A line passes by the axis of a parameter that its trial lacks.
    const line = ({ row }) => axes.map((axis, x) => [x, axis.height(row)]).filter(([, y]) => y !== null);
    const stops = members.flatMap((trial) => [...line(trial), [null, null]]);
    return {
      mode: "lines",
      x: stops.map(([x]) => x),
      y: stops.map(([, y]) => y),
      line: { color, width: 1 },
      hoverinfo: "skip",
      opacity,
    };
  };
  const label = { showarrow: false, bgcolor: colours.card, font: { size: 11, color: colours.text } };
  const annotations = axes.flatMap((axis, x) => axis.marks.map(([y, text]) => ({ ...label, x, y, text })));
  const ticks = { tickvals: [...axes.keys()], ticktext: axes.map((axis) => wrapped(axis.name, LABEL_LETTERS)) };
  return {
    data: [lines("other", colours.faint, 0.45), lines("best", colours.best, 0.9)],
    layout: {
      annotations,
      xaxis: { ...ticks, tickangle: 0, range: [-0.45, axes.length - 0.55], gridcolor: colours.muted, fixedrange: true },
      yaxis: { visible: false, range: [-0.1, 1.1], fixedrange: true },
    },
  };
};

function verticalAxis({ name, values, log, choices, low, high }, trials) {
  const seen = trials.map(({ row }) => values[row]).filter((value) => value !== null);
  const ends = seen.length ? [low ?? Math.min(...seen), high ?? Math.max(...seen)] : [low, high];
  const scale = log ? Math.log : Number;
  const share = (value) => (scale(value) - scale(ends[0])) / (scale(ends[1]) - scale(ends[0]) || 1);
  const [bottom, top] = ends.map((end) => number(end, digitsToTellApart(ends, 3)));
  const marks = choices ? choiceTicks(choices, LABEL_LETTERS).map(([i, text]) => [share(i), text]) : [[-0.05, bottom], [1.05, top]];
  return { name, marks, height: (row) => (values[row] === null ? null : share(values[row])) };
}
