import pytest
from playwright.sync_api import sync_playwright

from spamd.base.settings.schema import WebSettings
from spamd.web.operators import Operators
from tests.support.processes import free_port, program
from tests.support.review import NAME, PASSWORD, ReviewPage


@pytest.fixture
def review(serve, tmp_path):
    """Starts a daemon with the page, as `serve` does."""

    def start(*options, config="", **more):
        port = free_port()
        if "[web]" not in config:
            accounts = WebSettings(operators_file=tmp_path / "data/spamd/operators")
            Operators(accounts).set_password(NAME, PASSWORD)
        return ReviewPage(
            serve("--web", f"127.0.0.1:{port}", *options, config=config, **more), port
        )

    return start


@pytest.fixture(scope="module")
def chromium():
    """Debian's, unable to reach any name or address but loopback."""
    options = ["--disable-background-networking", "--no-proxy-server"]
    options.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=options)
        yield browser
        browser.close()


@pytest.fixture
def tab(chromium):
    """Fails the test if a page breaks its own security policy or asks another host for anything."""
    faults = []
    with chromium.new_context(viewport={"width": 1440, "height": 900}) as tabs:
        tabs.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        tabs.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
        yield tabs.new_page()
    assert not faults


@pytest.fixture
def account(trained_cli):
    """Makes an operator's account."""
    return lambda name, password=PASSWORD: trained_cli(
        "operators", "add", name, stdin=f"{password}\n".encode()
    )
