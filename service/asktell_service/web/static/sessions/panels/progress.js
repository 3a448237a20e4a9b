// The best and the typical value over trials.
import { h } from "../../dom.js";
import { plural } from "../../format.js";
import { chart, draw, plain, wantsLogScale } from "../../plot.js";
import { card, checkbox, empty } from "../../widgets.js";
import { valueName } from "../terms.js";

const RESTART_REASONS = {
  converged: "it had settled on an answer",
  stalled: "it had stopped improving",
  flat: "every trial gave the same value",
  diverged: "its parameters grew without limit",
};

export function progressPanel() {
  const plot = chart("Best and smoothed value over trials");
  const waiting = empty("The chart starts with the first complete trial.");
  const restarts = h("p.muted");
  const toggle = checkbox({ onchange: () => redraw((chosen = true)) }, "Log scale");
  const logScale = toggle.querySelector("input");
  let chosen = false;
  let points = [];
  let title = "";
  let counted = "";
  const redraw = () => draw(plot, figure(points, title, counted, logScale.checked && !toggle.hidden));
  const element = card({ title: "Progress", tools: toggle }, waiting, plot, restarts);
  return {
    element,
    async update({ session, progress }) {
      element.hidden = Boolean(session.matches); // a score says little while the opponent changes
      if (element.hidden) return;
      [points, title] = [progress.points, plain(valueName(session))];
      counted = session.early_stopping ? "Trials that ran to their end" : "Trials finished";
      restarts.hidden = !session.restarts;
      restarts.textContent = aboutRestarts(session);
      const values = points.flatMap((point) => [point.best, point.median]).filter((value) => value !== null);
      waiting.hidden = values.length > 0;
      plot.hidden = !waiting.hidden;
      toggle.hidden = plot.hidden || Math.min(...values) <= 0;
      if (!chosen) logScale.checked = wantsLogScale(values);
      if (!plot.hidden) await redraw();
    },
  };
}

function aboutRestarts({ restarts, restart_reason: reason }) {
  const why = Object.hasOwn(RESTART_REASONS, reason) ? `because ${RESTART_REASONS[reason]}` : `(${reason})`;
  const when = restarts === 1 ? "once," : `${plural(restarts, "time")}, most recently`;
  return `The search started afresh ${when} ${why}. Values jump when it does; the best so far is kept.`;
}

const figure = (points, title, counted, log) => (colours) => {
  const x = points.map((point) => point.result);
  const mode = points.length < 3 ? "lines+markers" : "lines";
  const line = (name, key, style) => ({ name, x, y: points.map((point) => point[key]), mode, line: style });
  const edge = { mode: "lines", hoverinfo: "skip", connectgaps: true };
  const data = [
    { ...line("", "low", { width: 0 }), ...edge, showlegend: false },
    { ...line("Middle half", "high", { width: 0 }), ...edge, fill: "tonexty", fillcolor: `${colours.accent}26` },
    line("Smoothed", "smoothed", { color: colours.accent, width: 2 }),
    line("Best seen", "best", { color: colours.best, width: 2.5, shape: "hv" }),
  ];
  const yaxis = { title: { text: title }, type: log ? "log" : "linear", hoverformat: ".4~g" };
  const xaxis = { title: { text: counted }, hoverformat: ",d", dtick: x.at(-1) < 10 ? 1 : undefined };
  return { data, layout: { xaxis, yaxis, showlegend: true, hovermode: "x unified", uirevision: yaxis.type } };
};
