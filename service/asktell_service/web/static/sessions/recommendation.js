// The parameters to ship, how sure their value is, and which goals they meet.
import { h, saveFile, show } from "../dom.js";
import { interval, number, parameter, plural, range } from "../format.js";
import { badge, button, card, empty, figure, table } from "../widgets.js";
import { valueName } from "./summary.js";

export function recommendationCard() {
  const body = h("div.stack.wrapping");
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
      show(body, best.goals && goals(best), h("div.figures", value(session, best), gain(best)), values(session, best));
    },
  };
}

function whyNone({ counts }) {
  if (counts.complete) return "No trial has met the constraints yet.";
  return counts.failed ? "Every trial has failed so far." : "It appears with the first result.";
}

function value(session, { recommended, trial }) {
  const label = valueName(session);
  if (!session.noisy) return figure(label, number(recommended.value), `trial ${trial.id}`);
  if (recommended.value === null) return figure(label, "Not measured yet", "This is the centre of the search.");
  const sure = recommended.interval && `95% interval ${interval(recommended.interval)}, `;
  return figure(label, number(recommended.value), sure, `from ${plural(recommended.samples, "run")}`);
}

function gain(best) {
  if (best.gain === null) return null;
  const change = best.gain === 0 ? "the same" : `${number(Math.abs(best.gain), 3)} ${best.gain > 0 ? "better" : "worse"}`;
  return figure("Against your start", change, `which scored ${number(best.start.value)}`);
}

const within = ({ low, high }, value) => value >= (low ?? value) && value <= (high ?? value);

function goals({ goals: byName, start, trial }) {
  // Until a noisy session has re-run its recommendation, the best trial is all there is to go by.
  const measured = Object.values(byName).every((goal) => goal.met !== null);
  const rows = Object.entries(byName).map(([name, goal]) => {
    const luckiest = { value: trial.metrics[name], met: within(goal, trial.metrics[name]) };
    return { name, ...goal, ...(measured ? {} : luckiest), before: start?.metrics[name] };
  });
  const columns = [
    { title: "Goal", cell: (goal) => [goal.name, h("p.muted.narrow-only", range(goal))] },
    { title: "Wanted", cell: range, wideOnly: true },
    start && { title: "Start", cell: (goal) => h("span.muted", number(goal.before, 3)), wideOnly: true },
    { title: measured ? "Now" : "Luckiest trial", cell: (goal) => [badge(goal.met ? "met" : "missed"), " ", number(goal.value, 3)] },
  ];
  const met = rows.filter((goal) => goal.met).length;
  const before = start && ` Your start met ${rows.filter((goal) => within(goal, goal.before)).length}.`;
  const verdict = `${measured ? "It" : "The luckiest trial"} meets ${met} of ${plural(rows.length, "goal")}.`;
  return [h("p", h("strong", verdict), before), table(columns.filter(Boolean), rows)];
}

function values(session, { recommended, start }) {
  const columns = [
    { title: "Parameter", cell: (name) => name },
    start && { title: "Start", cell: (name) => h("span.muted", parameter(start.params?.[name])) },
    { title: "Recommended", cell: (name) => h("strong", parameter(recommended.params[name], 5)) },
  ];
  return table(columns.filter(Boolean), Object.keys(session.space));
}
