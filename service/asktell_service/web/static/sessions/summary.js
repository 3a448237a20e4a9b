// A session's headline figures, and its workers.
import { h } from "../dom.js";
import { ago, count, NOTHING, number, plural } from "../format.js";
import { badge, bar, empty, figure, table } from "../widgets.js";

const MOST_WORKERS_LISTED = 100;
const ALGORITHMS = { cma: "CMA-ES", adam: "Adam", pso: "particle swarm", random: "random search" };
const FINISH_REASONS = {
  max_trials: "used its budget",
  target: "reached its target",
  exhausted: "tried every combination",
  converged: "converged",
  stopped: "stopped by hand",
};

export const algorithms = () => Object.entries(ALGORITHMS);
export const valueName = (session) => (session.goals ? "Distance from the goals" : "Value");
export const budgetUsed = ({ counts, imported }) => counts.complete + counts.failed - imported;

export function description(session) {
  const aim = session.goals ? "Aiming for goals" : session.direction === "maximize" ? "Higher is better" : "Lower is better";
  const facts = [aim, ALGORITHMS[session.algorithm], session.noisy && "noisy", FINISH_REASONS[session.finish_reason]];
  return facts.filter(Boolean).join(" · ");
}

export function budget(session) {
  const used = budgetUsed(session);
  if (session.max_trials === null) return count(used);
  return [`${count(used)} of ${count(session.max_trials)}`, bar(used / session.max_trials, "Budget used")];
}

export function fleet(workers) {
  const [working, silent] = ["working", "silent"].map((state) => workers.filter((w) => w.state === state).length);
  return [working ? `${working} working ` : !silent && "none", silent > 0 && h("span.badge.warn", `${silent} silent`)];
}

const bestLabel = ({ goals, noisy }) => (goals ? "Closest to the goals" : noisy ? "Luckiest value" : "Best value");

export function headline(session, workers) {
  const { counts, imported, target } = session;
  return [
    figure("Trials", budget(session), imported > 0 && `and ${count(imported)} imported`),
    figure(bestLabel(session), number(session.best_value), target !== null && `target ${number(target)}`),
    figure("Failed", count(counts.failed), counts.expired > 0 && `and ${count(counts.expired)} not returned`),
    figure("Workers", fleet(workers), counts.pending > 0 && `${plural(counts.pending, "trial")} being played`),
  ];
}

export function workerTable(workers) {
  if (!workers.length) return empty("No worker has asked for a trial yet.");
  const columns = [
    { title: "Worker", cell: (worker) => worker.name ?? h("span.muted", "no name") },
    { title: "State", cell: (worker) => badge(worker.state) },
    { title: "Last heard", cell: (worker) => ago(worker.quiet_seconds) },
    { title: "Holding", cell: (worker) => count(worker.pending), wideOnly: true },
    { title: "Complete", cell: (worker) => count(worker.complete) },
    { title: "Failed", cell: (worker) => count(worker.failed) },
    { title: "Per trial", cell: ({ trial_seconds: time }) => (time === null ? NOTHING : `${number(time, 2)} s`), wideOnly: true },
  ];
  const more = workers.length - MOST_WORKERS_LISTED;
  return [table(columns, workers.slice(0, MOST_WORKERS_LISTED)), more > 0 && h("p.muted", `and ${count(more)} more`)];
}
