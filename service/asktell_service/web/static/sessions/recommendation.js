// The parameters to ship, how sure their value is, and which goals they meet.
import { h, saveFile, show } from "../dom.js";
import { NOTHING, number, parameter, plural, range } from "../format.js";
import { badge, button, card, empty, figure, table } from "../widgets.js";

export function recommendationCard() {
  const body = h("div.stack");
  let latest = {};
  const save = button("Download JSON", () => {
    const text = JSON.stringify(latest.best.recommended.params, null, 2);
    saveFile(`${latest.session.name}.json`, new Blob([text], { type: "application/json" }));
  });
  return {
    element: card({ title: "Recommendation", tools: save }, body),
    update({ session, best }) {
      latest = { session, best };
      save.hidden = !best.recommended;
      if (!best.recommended) return show(body, empty(whyNone(session)));
      show(body, h("div.figures", value(session, best), gain(best)), best.goals && goals(best), values(session, best));
    },
  };
}

function whyNone({ counts }) {
  if (counts.complete) return "No trial has met the constraints yet.";
  return counts.failed ? "Every trial has failed so far." : "It appears with the first result.";
}

function value(session, { recommended, trial }) {
  const label = session.goals ? "Distance from the goals" : "Value";
  if (!session.noisy) return figure(label, number(recommended.value), `trial ${trial.id}`);
  if (recommended.value === null) return figure(label, NOTHING, "The centre of the search; not measured yet");
  const { interval, samples } = recommended;
  const sure = interval && `95% interval ${number(interval[0], 3)} to ${number(interval[1], 3)}, `;
  return figure(label, number(recommended.value), sure, `from ${plural(samples, "run")}`);
}

function gain(best) {
  if (best.gain === null) return null;
  const change = best.gain === 0 ? "the same" : `${number(Math.abs(best.gain), 3)} ${best.gain > 0 ? "better" : "worse"}`;
  return figure("Against your start", change, `which scored ${number(best.start.value)}`);
}

function goals({ goals: byName, start }) {
  const verdict = (met) => (met === null ? "not measured" : met ? "met" : "missed");
  const columns = [
    { title: "Goal", cell: ([name]) => name },
    { title: "Wanted", cell: ([, goal]) => range(goal) },
    start && { title: "Start", cell: ([name]) => number(start.metrics[name], 3), wideOnly: true },
    { title: "Now", cell: ([, goal]) => [number(goal.value, 3), " ", badge(verdict(goal.met))] },
  ];
  return table(columns.filter(Boolean), Object.entries(byName));
}

function values(session, { recommended, start }) {
  const columns = [
    { title: "Parameter", cell: (name) => name },
    start && { title: "Start", cell: (name) => h("span.muted", parameter(start.params?.[name])) },
    { title: "Recommended", cell: (name) => h("strong", parameter(recommended.params[name], 5)) },
  ];
  return table(columns.filter(Boolean), Object.keys(session.space));
}
