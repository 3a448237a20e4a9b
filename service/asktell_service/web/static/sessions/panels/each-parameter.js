// Each parameter on its own: over time, and against the result.
import { h } from "../../dom.js";
import { number } from "../../format.js";
import { chart, discardCharts, draw, plain, wantsLogScale, wrapped } from "../../plot.js";
import { card, groupMenu, longName } from "../../widgets.js";
import { choiceTicks, inOrder, ranked } from "../sample.js";

const AT_ONCE = 4;
const TITLE_LETTERS = 36;

export function eachParameterPanel() {
  const rows = h("div.stack");
  const menu = groupMenu("Parameters", AT_ONCE, () => update(latest));
  const hint = "The best tenth are orange and failed trials are red crosses. Long sessions show a sample.";
  const leftOut = h("p.muted", "Some of this session's numbers are not charted: there are too many.");
  const element = card({ title: "Each parameter", hint, tools: menu.element }, rows, leftOut);
  let latest = null;
  let plots = [];

  function layOut(series) {
    if (String(series.map(({ name }) => name)) === String(plots.map(({ name }) => name))) return;
    discardCharts(rows);
    plots = series.map(({ name }) => ({
      name,
      time: chart(`${name} over time`, "small"),
      value: chart(`${name} against the value`, "small"),
    }));
    rows.replaceChildren(...plots.map(({ name, time, value }) => h("div", h("h3", longName(name)), h("div.tiles", time, value))));
  }

  async function update(view) {
    latest = view;
    const { session, insights: { sample } } = view;
    element.hidden = session.matches === "self" || sample.series.length === 0 || sample.trials.length === 0;
    leftOut.hidden = sample.whole;
    if (element.hidden) return;
    const shown = menu.pick(inOrder(sample.series, Object.keys(session.space)));
    const trials = ranked(sample, session.direction);
    layOut(shown);
    for (const [i, { time, value }] of plots.entries()) {
      await new Promise((resolve) => setTimeout(resolve)); // lets the page paint and take clicks
      await draw(time, overTime(shown[i], trials));
      await draw(value, againstValue(shown[i], trials));
    }
  }

  return { element, update };
}

const overTime = (series, trials) => (colours) => ({
  data: dots(trials, colours, (trial) => trial.result, (trial) => series.values[trial.row], series),
  layout: { xaxis: { title: { text: "Trials finished" } }, yaxis: axisOf(series) },
});

const againstValue = (series, trials) => (colours) => {
  const complete = trials.filter((trial) => trial.value !== null);
  const type = wantsLogScale(complete.map((trial) => trial.value)) ? "log" : "linear";
  // The heading above has the name, so a long one is not repeated here.
  const title = { text: series.name.length > TITLE_LETTERS ? "Setting" : series.name };
  return {
    data: dots(complete, colours, (trial) => series.values[trial.row], (trial) => trial.value, series),
    layout: { xaxis: { ...axisOf(series), title }, yaxis: { title: { text: "Value" }, type } },
  };
};

function dots(trials, colours, x, y, series) {
  const markers = {
    other: { color: colours.accent, size: 5, opacity: 0.4 },
    failed: { color: colours.bad, size: 6, symbol: "x" },
    best: { color: colours.best, size: 6 },
  };
  const setting = ({ row }) => (series.choices ? plain(series.choices[series.values[row]], 80) : number(series.values[row]));
  const name = wrapped(series.name, TITLE_LETTERS);
  const text = (trial) => `Trial ${trial.id}<br>${name} ${setting(trial)}<br>Value ${number(trial.value)}`;
  return Object.entries(markers).map(([group, marker]) => {
    const members = trials.filter((trial) => trial.group === group && series.values[trial.row] !== null);
    return { mode: "markers", x: members.map(x), y: members.map(y), text: members.map(text), hoverinfo: "text", marker };
  });
}

function axisOf({ choices, log }) {
  if (!choices) return { type: log ? "log" : "linear" };
  const ticks = choiceTicks(choices, 16);
  return { tickvals: ticks.map(([i]) => i), ticktext: ticks.map(([, text]) => text), range: [-0.5, choices.length - 0.5] };
}
