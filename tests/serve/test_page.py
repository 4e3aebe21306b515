"""The page, in the Chromium that is on the PATH."""

import shutil

import pytest

from erstwhile.inference.settings import Sampling

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
MARKUP = "<img src=x onerror=alert(1)> <b>bold</b>"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    opened, errors = browser.new_page(), []
    opened.on("pageerror", lambda error: errors.append(error))
    yield opened
    opened.close()
    assert not errors


def assert_tidy(page):
    """Nothing has become markup, and nothing sticks out at the side."""
    assert page.locator("img, .turn p *, a[href^=javascript]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("width", [1200, 340])
def test_every_view_works_by_keyboard(page, server, local, width):
    page.set_viewport_size({"width": width, "height": 740})
    page.goto(server.address)
    expect(page.locator("header")).to_contain_text("1830")
    page.locator("summary").press("Enter")
    page.get_by_label("Temperature").press("Home")
    page.get_by_label("Most tokens").fill("12")
    page.get_by_label("Your message").fill(MARKUP)
    page.keyboard.press("Enter")
    greedy = Sampling(temperature=0, max_tokens=12)
    reply = "".join(local.generate([{"role": "user", "content": MARKUP}], greedy))
    expect(page.locator(".turn p")).to_have_text([MARKUP, reply])
    assert_tidy(page)

    page.get_by_role("tab", name="Converse").press("ArrowRight")
    page.keyboard.press("Tab")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text("The Government of")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#carried")).to_have_text("".join(local.generate("The Government of", greedy)))
    expect(page.locator("#carried")).to_have_attribute("aria-busy", "false")
    page.evaluate("(text => getSelection().setBaseAndExtent(text, 0, text, 4))(carried.firstChild)")
    page.get_by_role("button", name="Look up").press("Enter")
    expect(page.locator("#hits mark").first).to_have_text("the", ignore_case=True)

    page.get_by_role("searchbox").fill('"Great Britain"')
    page.keyboard.press("Enter")
    expect(page.locator("#hits mark").first).to_have_text("Great Britain")
    assert 1790 <= int(page.locator("#hits .note").first.inner_text()[-4:]) <= 1830
    assert_tidy(page)

    page.get_by_role("tab", name="Sources").press("ArrowLeft")
    page.locator("#trial").fill(f"of the Xyzzy {MARKUP}")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#shaded")).to_have_text(f"of the Xyzzy {MARKUP}")
    depths = page.locator("#shaded span").evaluate_all(
        "ws => ws.map(w => +w.style.getPropertyValue('--depth'))"
    )
    assert depths[1] < depths[2]
    assert_tidy(page)

    page.get_by_role("tab", name="Surprise").press("End")
    expect(page.locator("#about table").first).to_contain_text("cutoff 1830")
    expect(page.locator("#about")).to_contain_text("<img src=x")
    assert_tidy(page)


def test_a_base_model_behind_a_key_can_be_stopped(page, serving, trained):
    with serving(trained, key="sesame") as server:
        page.goto(server.address)
        for key, tabs in (("wrong", []), ("sesame", ["Continue", "Surprise", "About"])):
            page.get_by_label("key").fill(key)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_have_count(0 if tabs else 1)
            expect(page.get_by_role("tab")).to_have_text(tabs)
        server.model.engine.decoder.has_room = lambda *_: False
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_role("button", name="Stop")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.get_by_role("button", name="Continue")).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)
