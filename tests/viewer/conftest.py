import os
import shutil

import pytest

from tests.viewer.browsers import PATIENCE, ChromiumTab, FirefoxTab


def program_of(*names):
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        (pytest.fail if "GEOSCALE_NEEDS_EXTRAS" in os.environ else pytest.skip)(f"no {names[0]}")
    return program


@pytest.fixture(scope="module")
def browser(extra):
    program = program_of("chromium", "google-chrome")
    flags = ["--enable-unsafe-swiftshader", "--disable-background-networking"]
    with extra("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    """It is offline, and must neither ask for anything but its own file nor report an error."""
    page = browser.new_page(viewport={"width": 700, "height": 520}, offline=True)
    page.set_default_timeout(1000 * PATIENCE)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    page.close()
    assert len([each for each in requests if not each.startswith("data:")]) == 1
    assert not errors


@pytest.fixture
def chromium(page):
    return ChromiumTab(page)


@pytest.fixture(scope="module")
def firefox(extra, tmp_path_factory):
    program = program_of("firefox-esr", "firefox")
    tab = FirefoxTab(program, tmp_path_factory.mktemp("firefox"), extra("websocket"))
    yield tab
    tab.close()
    assert not tab.errors


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    return request.getfixturevalue(request.param)
