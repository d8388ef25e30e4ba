"""Loading of a page in headless Chromium."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from playwright.sync_api import sync_playwright

OFFLINE_FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class LoadedPage(NamedTuple):
    text: str  # with every <details> element expanded
    image_count: int
    script_count: int


def open_page(path):
    """Assert that the page logs no message, requests no other file and decodes all of its images."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH")
    errors, requested_urls, page_url = [], [], Path(path).as_uri()
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS) as browser,
    ):
        page = browser.new_page(offline=True)
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto(page_url)
        page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
        image_widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        loaded_page = LoadedPage(page.inner_text("body"), len(image_widths), page.locator("script").count())
    assert not errors
    assert [url for url in requested_urls if not url.startswith("data:")] == [page_url]
    assert all(image_widths)
    return loaded_page
