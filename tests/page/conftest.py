"""One browser for a file of tests, and one real run for them all."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from eval_core.render.html import render_html
from tests.conftest import Project
from tests.page.shop import AGENT, CASES

LAPTOP, PHONE = {"width": 1366, "height": 650}, {"width": 360, "height": 700}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The address of the page for a pull request that breaks the shop's agent."""
    project = Project(tmp_path_factory.mktemp("shop"))
    project.agent(AGENT)
    project.suite(CASES, {"isolation": "reuse"}, limits={"concurrency": 1})  # so that trials end in order
    env = {name: "" for name in os.environ if name.startswith("GITHUB_")} | {"COUNTS": str(project.temp)}
    recorded = project.record(env=env)
    assert recorded.code == 0, recorded
    project.check("--html-report", "elsewhere/page.html", env=env | {"CHANGED": "1"})
    return (project.root / "elsewhere/page.html").as_uri()


# Not for the whole session: while Playwright is open, no other event loop can run in this thread.
@pytest.fixture(scope="module")
def browser_tab():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        # Drawing through an emulated GPU would take much of the tests' time.
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        tab, trouble = browser.new_page(), []
        tab.on("pageerror", lambda error: trouble.append(error))
        tab.on("console", lambda message: trouble.append(message.text))
        tab.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))
        yield tab, trouble


@pytest.fixture
def page(browser_tab):
    """No page may raise, log or reach for the network."""
    tab, trouble = browser_tab
    trouble.clear()
    tab.set_viewport_size(LAPTOP)
    tab.emulate_media(color_scheme="light")
    yield tab
    assert trouble == []


@pytest.fixture
def address_of(tmp_path):
    def written(report):
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        file.write_bytes(b"".join(render_html(report)))
        return file.as_uri()

    return written
