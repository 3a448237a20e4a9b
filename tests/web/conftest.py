import pytest
from playwright.sync_api import expect

from testbed.browser import PROGRAMS, chromium
from testbed.programs import require

PATIENCE_MS = 120_000  # the first job may have to compile its kernels
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with chromium(require(*PROGRAMS)) as running:
        yield running


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a breach of the page's policy or an injected script."""
    context = browser.new_context()
    context.set_default_timeout(PATIENCE_MS)
    opened, faults = context.new_page(), []
    opened.on("pageerror", lambda error: faults.append(error.stack))
    opened.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    opened.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield opened
    context.close()
    assert faults == []
