// The cards about parameters: which matter, how they combine, and each on its own.
import { h, show } from "../dom.js";
import { percent } from "../format.js";
import { chart, discardCharts, draw } from "../plot.js";
import { bar, card, empty, select } from "../widgets.js";
import { againstValue, overTime, parallelCoordinates, ranked } from "./parameter-charts.js";

const MOST_RANKED = 10;
const PER_PAGE = 4;

export function importanceCard() {
  const body = h("div.stack");
  return {
    element: card({ title: "Which parameters matter", hint: "Share of the change in value, over the ranges tried." }, body),
    update({ insights: { importance, sample } }) {
      if (!sample.whole) return show(body, empty("This session tunes too many numbers to rank them."));
      if (!importance) return show(body, empty("The results do not say yet: too few for this many parameters, or too noisy."));
      const shares = Object.entries(importance.shares).slice(0, MOST_RANKED);
      const rest = Object.keys(importance.shares).length - shares.length;
      show(
        body,
        h("div.shares", shares.map(([name, share]) => [h("span", name), bar(share, name), h("span", percent(share))])),
        h(
          "p.muted",
          rest > 0 && `${rest} more matter less. `,
          `These effects explain ${percent(importance.explained)} of the variation.`,
          importance.explained < 0.95 && " The rest is noise, or parameters acting together.",
        ),
      );
    },
  };
}

export function parallelCard() {
  const plot = chart("Parallel coordinates");
  const waiting = empty("There is nothing to draw yet.");
  const hint = "Each line is a trial; the best tenth are orange.";
  return {
    element: card({ title: "What good trials share", hint }, waiting, plot),
    async update({ session, insights }) {
      const trials = ranked(insights.sample, session.direction);
      waiting.hidden = trials.some((trial) => trial.value !== null) && insights.sample.series.length > 0;
      plot.hidden = !waiting.hidden;
      const room = Math.max(2, Math.floor(plot.clientWidth / 85) - 1);
      if (!plot.hidden) await draw(plot, parallelCoordinates(byImportance(insights).slice(0, room), trials));
    },
  };
}

export function parametersCard() {
  const [rows, tools] = [h("div.stack"), h("div")];
  const hint = "The best tenth are orange and failed trials are red crosses. Long sessions show a sample.";
  const element = card({ title: "Each parameter", hint, tools }, rows);
  let latest = {};
  let first = 0;
  let plots = [];

  function layOut(series) {
    if (String(series.map(({ name }) => name)) === String(plots.map(({ name }) => name))) return;
    discardCharts(rows);
    plots = series.map(({ name }) => ({
      name,
      time: chart(`${name} over time`, "small"),
      value: chart(`${name} against the value`, "small"),
    }));
    rows.replaceChildren(...plots.map(({ name, time, value }) => h("div", h("h3", name), h("div.tiles", time, value))));
  }

  async function update({ session, insights } = latest) {
    latest = { session, insights };
    const series = inOrder(insights.sample.series, Object.keys(session.space));
    element.hidden = series.length === 0 || insights.sample.trials.length === 0;
    if (element.hidden) return;
    if (first >= series.length) first = 0;
    if (!tools.hasChildNodes()) show(tools, series.length > PER_PAGE && chooser(series));
    const shown = series.slice(first, first + PER_PAGE);
    const trials = ranked(insights.sample, session.direction);
    layOut(shown);
    for (const [i, { time, value }] of plots.entries()) {
      await new Promise((resolve) => setTimeout(resolve)); // lets the page paint and take clicks
      await draw(time, overTime(shown[i], trials));
      await draw(value, againstValue(shown[i], trials));
    }
  }

  function chooser(series) {
    const starts = [...series.keys()].filter((i) => i % PER_PAGE === 0);
    const label = (i) => series.slice(i, i + PER_PAGE).map(({ name }) => name).join(", ");
    const onchange = ({ target }) => {
      first = Number(target.value);
      update();
    };
    return select({ "aria-label": "Parameters to show", onchange }, starts.map((i) => [i, label(i)]));
  }

  return { element, update };
}

const inOrder = (series, names) => series.toSorted((a, b) => names.indexOf(a.parameter) - names.indexOf(b.parameter));
const byImportance = ({ sample, importance }) => inOrder(sample.series, Object.keys(importance?.shares ?? {}));
