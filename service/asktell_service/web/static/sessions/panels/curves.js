// With early stopping: what the latest trials reported, where they were stopped, and the work saved.
import { get } from "../../api.js";
import { h, show } from "../../dom.js";
import { count, plural } from "../../format.js";
import { chart, draw, plain, wantsLogScale } from "../../plot.js";
import { card, empty } from "../../widgets.js";
import { budgetUsed } from "../terms.js";

const TRIALS = 100;
const MOST_POINTS = 100;
// While only reports come in, nothing else about the session changes.
const LONGEST_UNREAD_MS = 5_000;

export function curvesPanel({ path }) {
  const plot = chart("Each trial's reports, with the stopped trials marked");
  const waiting = empty("The chart starts with the first report.");
  const saving = h("p");
  const metric = h("select", { "aria-label": "Metric", onchange: () => redraw() });
  const element = card({ title: "Early stopping", tools: metric }, saving, waiting, plot);
  element.hidden = true;
  let shown = null;
  let read = { news: null, at: -Infinity };
  const redraw = () => draw(plot, figure(shown, metric.value));
  return {
    element,
    live: true,
    async update({ session, best }) {
      element.hidden = !session.early_stopping;
      const isDue = session.counts.pending > 0 && performance.now() - read.at > LONGEST_UNREAD_MS;
      if (element.hidden || (read.news === session.updated_at && !isDue)) return;
      const { items, next } = await get(`${path}/curves?limit=${TRIALS}`);
      read = { news: session.updated_at, at: performance.now() };
      saving.textContent = aboutSaving(session) + (next ? ` The chart shows the latest ${count(items.length)}.` : "");
      const names = Object.keys({ ...session.objectives, ...session.goals });
      if (metric.length !== names.length) show(metric, names.map((name) => h("option", name)));
      metric.hidden = names.length < 2;
      waiting.hidden = items.length > 0;
      plot.hidden = !waiting.hidden;
      shown = { curves: items, isRounds: session.early_stopping === "rounds", bestId: session.noisy ? null : best.trial?.id };
      if (!plot.hidden) await redraw();
    },
  };
}

function aboutSaving(session) {
  const used = budgetUsed(session);
  if (!session.counts.stopped) return "No trial has been stopped so far.";
  const share = Math.round((100 * session.saved) / used);
  return `Stopping ${count(session.counts.stopped)} of ${plural(used, "trial")} saved ${share}% of the work.`;
}

/** Rounds differ far more than trials do, so they are drawn as the mean so far. */
function points(curve, name, isRounds) {
  const values = curve.values ?? curve.metrics[name];
  const all = [];
  let sum = 0;
  for (const [i, value] of values.entries()) {
    if (value === null) continue;
    sum += value;
    all.push(isRounds ? [all.length + 1, sum / (all.length + 1)] : [curve.steps[i], value]);
  }
  const stride = Math.ceil(all.length / MOST_POINTS);
  return all.filter((_, i) => (all.length - 1 - i) % stride === 0).map(([x, y]) => ({ x, y, trial: curve.trial }));
}

const figure = ({ curves, isRounds, bestId }, name) => (colours) => {
  const linesOf = (test) => curves.filter(test).map((curve) => points(curve, name, isRounds)).filter((line) => line.length);
  const trace = (label, lines, style) => {
    const column = (key) => lines.flatMap((line) => [...line.map((point) => point[key]), null]);
    const hovertemplate = "Trial %{customdata}: %{y:.4~g}<extra></extra>";
    return { name: label, x: column("x"), y: column("y"), customdata: column("trial"), mode: "lines", hovertemplate, ...style };
  };
  const stopped = linesOf(({ status }) => status === "stopped");
  const data = [
    trace("Stopped", stopped, { line: { color: colours.faint, width: 1 }, legendgroup: "stopped", showlegend: false }),
    trace("Complete", linesOf(({ status, trial }) => status === "complete" && trial !== bestId), { line: { color: colours.accent, width: 1 }, opacity: 0.6 }),
    trace("Running", linesOf(({ status }) => status === "pending"), { line: { color: colours.text, width: 1.5, dash: "dot" } }),
    trace("Best", linesOf(({ trial }) => trial === bestId), { line: { color: colours.best, width: 2.5 } }),
    trace("Stopped", stopped.map((line) => line.slice(-1)), { mode: "markers", marker: { symbol: "x-thin", size: 6, line: { color: colours.bad, width: 1.5 } }, legendgroup: "stopped" }),
  ].filter(({ x }) => x.length);
  const values = data.flatMap(({ y }) => y).filter((value) => value !== null);
  const title = plain(name || "Value", 30) + (isRounds ? ", mean so far" : "");
  const yaxis = { title: { text: title }, type: wantsLogScale(values) ? "log" : "linear" };
  const xaxis = { title: { text: isRounds ? "Rounds played" : "Step" } };
  return { data, layout: { xaxis, yaxis, showlegend: true, hovermode: "closest", uirevision: name } };
};
