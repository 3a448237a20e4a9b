// One session's page: a list of panels.
//
// A panel is a function ({path, refresh}) -> {element, update(view), live}, in a file of its own.
// `path` is the session's route, and `view` is {session, best, progress, insights}: the replies of
// that route and of those below it. `update` is called when results have come in or the status has
// changed; if `live` is set, at every refresh. A panel with nothing to say hides its element.
import { get, pathOf } from "../api.js";
import { h } from "../dom.js";
import { advicePanel } from "./panels/advice.js";
import { curvesPanel } from "./panels/curves.js";
import { eachParameterPanel } from "./panels/each-parameter.js";
import { eloPanel } from "./panels/elo.js";
import { figuresPanel } from "./panels/figures.js";
import { findingsPanel } from "./panels/findings.js";
import { frontPanel } from "./panels/front.js";
import { headingPanel } from "./panels/heading.js";
import { importancePanel } from "./panels/importance.js";
import { parallelPanel } from "./panels/parallel.js";
import { progressPanel } from "./panels/progress.js";
import { recommendationPanel } from "./panels/recommendation.js";
import { rulesPanel } from "./panels/rules.js";
import { shapesPanel } from "./panels/shapes.js";
import { trialsPanel } from "./panels/trials.js";
import { workersPanel } from "./panels/workers.js";

// From top to bottom. On a wide screen a pair stands side by side, the second one wider.
const ROWS = [
  [headingPanel],
  [figuresPanel],
  [advicePanel],
  [frontPanel],
  [recommendationPanel, progressPanel, eloPanel],
  [findingsPanel],
  [rulesPanel],
  [curvesPanel],
  [shapesPanel],
  [importancePanel, parallelPanel],
  [eachParameterPanel],
  [trialsPanel],
  [workersPanel],
];

// Workers fall silent without any change to the session, so insights are read this often anyway.
const LONGEST_UNREAD_MS = 10_000;

export function sessionPage({ name, refresh }) {
  const path = pathOf("sessions", name);
  const rows = ROWS.map((row) => row.map((panel) => panel({ path, refresh })));
  const layOut = (row) => (row.length > 1 ? h("div.columns", row.map(({ element }) => element)) : row[0].element);
  const view = {};
  let drawn = null;
  let readAt = -Infinity;

  return {
    element: h("div.stack", rows.map(layOut)),
    async load(reveal) {
      const session = await get(path);
      const news = JSON.stringify([session.uid, session.status, session.counts.complete, session.counts.failed, session.counts.stopped]);
      const changed = news !== drawn;
      const stale = session.updated_at !== view.session?.updated_at || performance.now() - readAt > LONGEST_UNREAD_MS;
      const routes = changed ? ["insights", "best", "progress"] : stale ? ["insights"] : [];
      await Promise.all(routes.map(async (route) => (view[route] = await get(`${path}/${route}`))));
      if (routes.length) readAt = performance.now();
      view.session = session;
      reveal();
      await Promise.all(rows.flat().map((panel) => (changed || panel.live) && panel.update(view)));
      drawn = news;
    },
  };
}
