"""Both pages in a real browser, at a phone's width and a desk's."""

import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.arrivals import MARGINS, campaign, run
from tests.reports.test_reports import CHROMIUM
from tests.server.conftest import KEYS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed"),
]
HOSTILE = "<img src=x onerror=alert(1)>"
KEYS_OF_A_STUDY = {
    "budget": 9000,
    "groups": {},
    "margins": MARGINS | {"area": {"town": 0.5, "country": 0.4, HOSTILE: 0.1}},
}
expect.set_options(timeout=60_000)


@pytest.fixture(params=[320, 1200])
def open_page(request):
    """Opens an address, and fails the test if the page errs or loads anything from elsewhere."""
    problems = []

    def opened(address, **options):
        page = browser.new_page(viewport={"width": request.param, "height": 700}, **options)
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on(
            "request", lambda sent: sent.url.startswith("http://127.0.0.1") or problems.append(sent)
        )
        page.goto(address)
        return page

    with sync_playwright() as playwright:
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        browser = playwright.chromium.launch(executable_path=CHROMIUM, chromium_sandbox=not as_root)
        yield opened
        browser.close()
    assert problems == []


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_entering_by_keyboard_without_javascript(serve, ledger, open_page):
    words = {"survey_url": "https://survey.example/", "questions": {"age": "How old are you?"}}
    running = campaign(ledger, **KEYS_OF_A_STUDY, entry_page=words)
    page = open_page(str(serve(running).base_url), java_script_enabled=False)
    expect(page.get_by_role("group", name="How old are you?").get_by_role("radio")).to_have_count(2)
    expect(page.get_by_role("radio", name=HOSTILE)).to_be_visible()
    assert fits(page)
    for key in ("Tab", "ArrowDown", "Tab", "Space", "Tab", "Enter"):
        page.keyboard.press(key)
    link = page.get_by_role("link", name="Start the survey").get_attribute("href")
    assert running.export_cases().group.tolist() == ["old / town"]
    assert link == f"https://survey.example/?case_id={running.export_cases().case_id[0]}"
    for step in (page.reload, page.go_back):
        step()
        if page.get_by_role("button").count():
            page.get_by_role("radio", name="young").check()
            page.get_by_role("radio", name="country").check()
            page.get_by_role("button").click()
        expect(page.get_by_role("link")).to_have_attribute("href", link)
    assert fits(page) and running.status().arrivals == 1


def test_the_owners_page_updates_itself_and_pays(serve, ledger, open_page):
    run(running := campaign(ledger, **KEYS_OF_A_STUDY), 60, minutes=300)
    page = open_page(str(serve(running).base_url.join("/owner")))
    page.get_by_label("The owner's key").fill(KEYS.owner)
    page.keyboard.press("Enter")
    expect(page.get_by_text("From 60 arrivals")).to_be_visible()
    expect(page.get_by_role("cell", name=f"area: {HOSTILE}")).to_be_visible()
    assert fits(page)
    running.pause()
    page.get_by_role("button", name="Resume").click()  # which comes without a reload
    expect(page.get_by_role("button", name="Pause")).to_be_visible()

    page.get_by_role("button", name="See what is owed").click()
    page.get_by_role("button", name="Go ahead").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert "case_id" in download.value.path().read_text(encoding="utf-8")
    assert fits(page) and running.status().owed == 0
