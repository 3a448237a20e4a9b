// For a session with matches: what fresh games showed of its best parameters, round by round.
import { h } from "../../dom.js";
import { chart, draw } from "../../plot.js";
import { card, empty } from "../../widgets.js";

export function eloPanel() {
  const plot = chart("Elo over the start, with its 95% band");
  const waiting = empty("The chart starts with the first round of fresh games.");
  const note = h("p.muted", "Each point is measured by games that did not choose it. Later rounds are longer.");
  const element = card({ title: "Elo over time" }, waiting, plot, note);
  return {
    element,
    async update({ session, best }) {
      element.hidden = !session.matches;
      waiting.hidden = best.rounds.length > 0;
      plot.hidden = note.hidden = !waiting.hidden;
      if (session.matches && waiting.hidden) await draw(plot, figure(best.rounds, session.target));
    },
  };
}

const figure = (rounds, target) => (colours) => {
  const along = (read) => ({ x: [0, ...rounds.map(({ results }) => results)], y: [0, ...rounds.map(read)] });
  const edge = { mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  const data = [
    { ...along(({ interval }) => interval[0]), ...edge, showlegend: false },
    { ...along(({ interval }) => interval[1]), ...edge, name: "95% band", fill: "tonexty", fillcolor: `${colours.accent}26` },
    { ...along(({ gain }) => gain), name: "Elo", mode: "lines+markers", line: { color: colours.accent, width: 2 } },
    target !== null && { ...along(() => target), y: Array(rounds.length + 1).fill(target), name: "Target", mode: "lines", line: { color: colours.best, dash: "dot" } },
  ];
  const yaxis = { title: { text: "Elo over the start" }, hoverformat: ".1f", zeroline: true };
  const xaxis = { title: { text: "Trials finished" }, hoverformat: ",d" };
  return { data: data.filter(Boolean), layout: { xaxis, yaxis, showlegend: true, hovermode: "x unified", uirevision: "elo" } };
};
