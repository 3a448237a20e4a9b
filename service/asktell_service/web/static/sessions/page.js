// One session: what to ship, how the search went, and what to do next.
import { get, pathOf } from "../api.js";
import { h, show } from "../dom.js";
import { badge, card, note } from "../widgets.js";
import { sessionActions } from "./actions.js";
import { importanceCard, parallelCard, parametersCard } from "./parameters.js";
import { progressCard } from "./progress.js";
import { recommendationCard } from "./recommendation.js";
import { shapesCard } from "./shapes.js";
import { description, headline, workerTable } from "./summary.js";
import { trialsCard } from "./trials.js";

// Workers fall silent without any change to the session, so its details are read this often anyway.
const LONGEST_UNREAD_MS = 10_000;

export function sessionPage({ name, refresh }) {
  const path = pathOf("sessions", name);
  const [title, actions] = [h("div"), h("div.row")];
  const [figures, advice, workers] = [h("section.card.figures"), h("div.stack.tight"), h("div")];
  const trials = trialsCard(path, refresh);
  // Each has an element, and an update({session, best, progress, insights}).
  const cards = [recommendationCard(), progressCard(), shapesCard(), importanceCard(), parallelCard(), parametersCard()];
  const [recommendation, progress, shapes, importance, parallel, parameters] = cards.map((each) => each.element);
  const overview = h("div.columns", importance, parallel);
  let read = { at: -Infinity };

  async function loadDetails(session, reveal) {
    const news = JSON.stringify([session.uid, session.counts.complete, session.counts.failed]);
    const changed = news !== read.news;
    if (!changed && session.updated_at === read.updated && performance.now() - read.at < LONGEST_UNREAD_MS) return;
    const routes = changed ? ["insights", "best", "progress"] : ["insights"];
    const [insights, best, points] = await Promise.all(routes.map((route) => get(`${path}/${route}`)));
    show(figures, headline(session, insights.workers));
    show(advice, howToStart(session), insights.advice.map(({ text, level }) => note(text, level)));
    show(workers, workerTable(insights.workers));
    overview.hidden = insights.sample.series.length === 0;
    reveal();
    if (changed) await Promise.all(cards.map((each) => each.update({ session, best, progress: points, insights })));
    read = { news, updated: session.updated_at, at: performance.now() };
  }

  return {
    element: h(
      "div.stack",
      h("div.row.apart", title, actions),
      figures,
      advice,
      h("div.columns", recommendation, progress),
      shapes,
      overview,
      parameters,
      trials.element,
      card({ title: "Workers", hint: "Counted over the latest 1,000 trials." }, workers),
    ),
    async load(reveal) {
      const session = await get(path);
      show(title, h("div.row", h("h1", session.name), badge(session.status)), h("p.muted", description(session)));
      show(actions, sessionActions(session, refresh));
      await Promise.all([loadDetails(session, reveal), trials.load(session)]);
    },
  };
}

function howToStart({ name, counts }) {
  if (Object.values(counts).some(Boolean)) return null;
  return note(["Waiting for a worker. Point your game at the session ", h("code", name), ", and this page fills in."]);
}
