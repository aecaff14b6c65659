"""The pages in headless Chromium: no request, no console error, and no text outside the screen."""

import os
import shutil

import pytest

import seqframe
from tests.report.test_report import MARKUP, generate_log

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]
# Returns the visible texts that overflow their container, and the SVG labels that overlap another.
FIND_MISPLACED_TEXTS = """() => {
  const boxes = [...document.querySelectorAll('main *')]
    .filter(element => !element.children.length && element.checkVisibility() && element.textContent)
    .map(element => ({element, box: element.getBoundingClientRect()}));
  const labels = boxes.filter(({element}) => element.tagName == 'text');
  const overlaps = (a, b) => a != b && Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
  return [
    ...boxes.filter(({element, box}) =>
      box.right > (element.closest('svg') ?? document.body).getBoundingClientRect().right + 1),
    ...labels.filter(label => labels.some(other => overlaps(label.box, other.box))),
  ].map(({element}) => element.textContent);
}"""


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    assert CHROMIUM, "CI requires chromium on PATH"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)


def build_report():
    log = generate_log(400, items=[*MARKUP, "W" * 200, "a", "b"])
    return log.seq.report("user", "time", "action", label="plan", query="{a} -> {b}")


def build_model():
    return seqframe.examples.shop().seq.discover("CUSTOMER_ID", "TRANSDATE", "ITEMID")


@pytest.mark.parametrize("build_result", [build_report, build_model])
def test_page_loads_alone_and_fits_the_screen(browser, tmp_path, build_result):
    path = tmp_path / "page.html"
    build_result().to_html(path)
    requests = []
    errors = []
    with browser.new_page() as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(path.as_uri())
        for width in (1280, 680, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(FIND_MISPLACED_TEXTS) == []
        assert page.locator("script").count() == 0
    assert requests == [path.as_uri()]
    assert errors == []
