// Who is working on the session.
import { h, show } from "../../dom.js";
import { ago, count, NOTHING, number } from "../../format.js";
import { badge, card, empty, longName, table } from "../../widgets.js";

const MOST_LISTED = 100;
const COLUMNS = [
  { title: "Worker", cell: (worker) => (worker.name === null ? h("span.muted", "no name") : longName(worker.name)) },
  { title: "State", cell: (worker) => [badge(worker.state), h("p.muted.narrow-only", ago(worker.quiet_seconds))] },
  { title: "Last heard", cell: (worker) => ago(worker.quiet_seconds), wideOnly: true },
  { title: "Holding", cell: (worker) => count(worker.pending), wideOnly: true },
  { title: "Complete", cell: (worker) => [count(worker.complete), worker.failed > 0 && h("p.muted.narrow-only", `${count(worker.failed)} failed`)] },
  { title: "Failed", cell: (worker) => count(worker.failed), wideOnly: true },
  { title: "Per trial", cell: ({ trial_seconds: time }) => (time === null ? NOTHING : `${number(time, 2)} s`), wideOnly: true },
];

export function workersPanel() {
  const body = h("div");
  return {
    element: card({ title: "Workers", hint: "Counted over the latest 1,000 trials." }, body),
    live: true,
    update({ insights: { workers } }) {
      if (!workers.length) return show(body, empty("No worker has asked for a trial yet."));
      const more = workers.length - MOST_LISTED;
      show(body, table(COLUMNS, workers.slice(0, MOST_LISTED)), more > 0 && h("p.muted", `and ${count(more)} more`));
    },
  };
}
