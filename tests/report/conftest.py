import pytest

from bq_sandbox.remote import Remote
from bq_sandbox.server import Sandbox
from bq_steward.report.page import write_page
from tests.harness.steward import Steward
from tests.report.browser import launched
from tests.report.company import report_on_a_company
from tests.report.contents import forest


@pytest.fixture(scope="module")
def browser():
    with launched() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Open a file. The test fails if the page asks for anything else, or logs an error."""
    trouble, pages = [], []

    def visit(path, width=1280, fragment="", **context):
        """A `width` of `print` is A4 between its margins."""
        viewport = {"width": 718 if width == "print" else width, "height": 667}
        page = browser.new_page(viewport=viewport, **context)
        pages.append(page)
        page.set_default_timeout(20_000)
        page.on("request", lambda asked: asked.url == path.as_uri() or trouble.append(asked.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.goto(path.as_uri() + fragment)
        if width == "print":
            page.emulate_media(media="print")
            page.wait_for_selector("details:not([open])", state="detached")
        return page

    yield visit
    for page in pages:
        page.close()
    assert trouble == []


@pytest.fixture(scope="session")
def company(tmp_path_factory):
    """The command's page and JSON on a warehouse in which every section has something to say."""
    folder = tmp_path_factory.mktemp("company")
    with Sandbox() as server, pytest.MonkeyPatch.context() as patch:
        for name in ("BQ_STEWARD_CONFIG", "BQ_STEWARD_IMPERSONATE"):
            patch.delenv(name, raising=False)
        patch.setenv("BQ_STEWARD_SANDBOX", server.url)
        patch.chdir(folder)
        return report_on_a_company(Steward(Remote(server.url), folder), server.world)


@pytest.fixture(scope="session")
def woods(tmp_path_factory):
    """A page of 150 candidates."""
    path = tmp_path_factory.mktemp("woods") / "page.html"
    write_page(forest(150), path)
    return path
