// The parameters to ship, how sure their value is, and which goals they meet.
import { h, saveFile, show } from "../dom.js";
import { number, parameter, plural, range } from "../format.js";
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
  if (recommended.value === null) return figure(label, "Not measured yet", "This is the centre of the search.");
  const { interval, samples } = recommended;
  const sure = interval && `95% interval ${number(interval[0], 3)} to ${number(interval[1], 3)}, `;
  return figure(label, number(recommended.value), sure, `from ${plural(samples, "run")}`);
}

function gain(best) {
  if (best.gain === null) return null;
  const change = best.gain === 0 ? "the same" : `${number(Math.abs(best.gain), 3)} ${best.gain > 0 ? "better" : "worse"}`;
  return figure("Against your start", change, `which scored ${number(best.start.value)}`);
}

function goals({ goals: byName, start, trial }) {
  // Until a noisy session has re-run its recommendation, the best trial is all there is to go by.
  const measured = Object.values(byName).every((goal) => goal.met !== null);
  const outcome = ([name, goal]) => {
    const value = measured ? goal.value : trial.metrics[name];
    const met = measured ? goal.met : value >= (goal.low ?? value) && value <= (goal.high ?? value);
    return [badge(met ? "met" : "missed"), " ", number(value, 3)];
  };
  const columns = [
    { title: "Goal", cell: ([name]) => name },
    { title: "Wanted", cell: ([, goal]) => range(goal) },
    start && { title: "Start", cell: ([name]) => h("span.muted", number(start.metrics[name], 3)), wideOnly: true },
    { title: measured ? "Now" : "Luckiest trial", cell: outcome },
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
