"""Steps through the dashboard, as a user would name them."""


def visit(page, session):
    page.goto(f"{session.server.url}/#/sessions/{session.name}")


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def press(scope, label):
    scope.get_by_role("button", name=label, exact=True).click()


def downloaded(page, label):
    with page.expect_download() as started:
        press(page, label)
    return started.value.path().read_text(encoding="utf-8-sig")


def come_back(page):
    """As on returning to the tab, which refreshes it without the usual wait."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def without_charts(page):
    """For tests that look at no chart: loading Plotly would take most of their time."""
    idle = "window.Plotly = {react() {}, purge() {}}"
    page.route("**/plotly.min.js", lambda it: it.fulfill(body=idle, content_type="text/javascript"))
    return page
