"""A real server and a real browser, for the tests and the benchmarks."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import psutil
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

ROOT = Path(__file__).parent.parent
PATIENCE = 1000 * int(os.environ.get("KATTN_TEST_PATIENCE", "180"))
expect.set_options(timeout=PATIENCE)
# Streamlit's page looks idle from the moment that it asks for a run until it has drawn the server's first answer, so
# the state of the run is read off the socket. A fragment's request is left out: the server may not answer it.
_WATCH_THE_RUNS = """(numbers => {
  function fields(bytes) {  // of a protobuf message
    let at = 0, found = {};
    const varint = (byte = bytes[at++]) => byte < 128 ? byte : byte - 128 + 128 * varint();
    while (at < bytes.length) {
      const tag = varint(), value = varint();
      found[tag >> 3] = tag & 7 ? bytes.subarray(at, at += value) : value;
    }
    return found;
  }
  function received({ data }) {
    const message = fields(new Uint8Array(data));
    if (numbers.newSession in message) window.run = "begun";
    const hasEnded = numbers.scriptFinished in message && message[numbers.scriptFinished] !== numbers.cutShort;
    if (hasEnded && window.run === "begun") window.run = "ended";
  }
  const send = WebSocket.prototype.send;
  WebSocket.prototype.send = function (bytes) {
    this.addEventListener("message", received);
    const request = fields(bytes)[numbers.rerunScript];
    if (request && !fields(request)[numbers.fragmentId]?.length) window.run = "asked";
    return send.call(this, bytes);
  };
})"""
_FIELD_NUMBERS = {
    "newSession": ForwardMsg.NEW_SESSION_FIELD_NUMBER,
    "scriptFinished": ForwardMsg.SCRIPT_FINISHED_FIELD_NUMBER,
    "cutShort": ForwardMsg.FINISHED_EARLY_FOR_RERUN,
    "rerunScript": BackMsg.RERUN_SCRIPT_FIELD_NUMBER,
    "fragmentId": ClientState.FRAGMENT_ID_FIELD_NUMBER,
}
# For a few frames in a row, as React takes a frame or two to turn a click into a request, or an answer into elements.
_IS_SETTLED = """watch => {
  const isIdle = window.run === "ended" && document.querySelector("h1")
    && document.querySelector("[data-test-script-state=notRunning]")
    && !document.querySelector("[data-stale=true], [data-testid=stSkeleton], [data-testid=stProgress]");
  window.idle = { watch, frames: isIdle && window.idle?.watch === watch ? idle.frames + 1 : 0 };
  return idle.frames > 3;
}"""
_NO_OUTSIDE = ("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost")
_servers, _roles = [], {}  # those that are running, and each browser's role on them


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def copy_training_records(model, home):
    """As if `model`, a folder of `made_once`, had been trained under `home`."""
    shutil.copytree(model.parent / "home", home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("models.*"))


class Server:
    """`kattn app`, or with `plain` `streamlit run app.py` from another folder. One that `opens` starts a browser."""

    def __init__(
        self,
        home,
        *arguments,
        plain=False,
        base="",
        opens=False,
        command=(sys.executable, "-m", "kattn_core"),
        **environment,
    ):
        self.home, self.port = Path(home), free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}{base}", self.home / f"server-{self.port}.log"
        self.home.mkdir(parents=True, exist_ok=True)
        start = [*command, "app", *([] if opens else ["--no-browser"]), "--port", self.port]
        if plain:
            start = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", f"--server.headless={not opens}"]
            start += ["--server.port", self.port]
        with self.log.open("wb") as log:
            self.process = psutil.Popen(
                [*map(str, [*start, *arguments])],
                cwd=self.home,
                env={**os.environ, "KATTN_HOME": str(home), **environment},
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        wait_until(self._is_healthy)
        self._environment = environment
        _servers.append(self)
        for context, role in list(_roles.items()):
            with suppress(PlaywrightError):  # its browser has been closed
                self.log_in(context, role)

    def password(self, role="owner"):
        """The one that was set, or the token that the server printed."""
        variable, words = ("KATTN_OWNER_PASSWORD", "The owner") if role == "owner" else ("KATTN_PASSWORD", "Visitors")
        return self._environment.get(variable) or re.search(rf"{words}.*\n.*token=(\w+)", self.output())[1]

    def cookies(self, role="owner"):
        """Those of a new login."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE / 1000)) as connection:
            connection.request("GET", f"{urlsplit(self.url).path}/?{urlencode({'token': self.password(role)})}")
            headers = connection.getresponse().headers.get_all("set-cookie")
        return {name: cookie.value for header in headers for name, cookie in SimpleCookie(header).items()}

    def log_in(self, context, role):
        where = {"domain": "127.0.0.1", "path": "/"}
        context.add_cookies([{"name": name, "value": value, **where} for name, value in self.cookies(role).items()])

    def _is_healthy(self):
        assert self.process.poll() is None, self.output()
        with suppress(OSError), urllib.request.urlopen(f"{self.url}/_stcore/health", timeout=2) as response:
            return response.status == 200
        return False

    def output(self):
        return self.log.read_text(encoding="utf-8")

    def address(self, page="", **state):
        return f"{self.url}/{page}" + f"?{urlencode(state)}" * bool(state)

    def kill(self):
        with suppress(ValueError):
            _servers.remove(self)
        with suppress(psutil.Error):
            family = [self.process, *self.process.children(recursive=True)]
            for process in family:
                with suppress(psutil.Error):
                    process.kill()
            self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


def launch(playwright, *flags, **environment):
    """Chromium from PATH, or Playwright's own; None if there is neither. It reaches no other machine."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)
    options = {"args": ["--disable-gpu", *_NO_OUTSIDE, *flags], "env": os.environ | environment}
    return playwright.chromium.launch(executable_path=path, **options) if Path(path).exists() else None


def profile(browser, **options):
    """Cookies and a cache of its own, with windows of a laptop's size."""
    context = browser.new_context(**{"viewport": {"width": 1366, "height": 768}, "locale": "en-US", **options})
    context.set_default_timeout(PATIENCE)
    context.add_init_script(f"{_WATCH_THE_RUNS}({json.dumps(_FIELD_NUMBERS)})")
    context.on("close", lambda closed: _roles.pop(closed, None))
    return context


def log_in_everywhere(context, role):
    """As "owner" or "visitor", to every `Server` of this process, now and later; with None, to none."""
    context.clear_cookies()
    _roles.pop(context, None)
    if role:
        _roles[context] = role
        for server in _servers:
            with suppress(ConnectionError):  # a test has killed it
                server.log_in(context, role)


def new_tab(context):
    """Whatever it, or a tab that it opens, asks of another host is listed in its `outside`."""

    def note(request):
        if request.url.startswith("http") and urlsplit(request.url).hostname != "127.0.0.1":
            page.outside.append(request.url)

    page = context.new_page()
    page.outside = []
    page.on("request", note)
    page.on("popup", lambda popup: popup.on("request", note))
    return page


def visitor(browser, role="owner", **options):
    """A tab of someone who has never been here, and so has nothing in their cache."""
    context = profile(browser, **options)
    log_in_everywhere(context, role)
    return new_tab(context)


def settle(page):
    """Wait until the script has run and nothing on the page is out of date."""
    page.wait_for_function(_IS_SETTLED, arg=time.monotonic())


def see(page, text):
    """Text may stand twice for a moment: in an element on its way out, or in the copy that Plotly measures."""
    expect(page.locator("#root").get_by_text(text).locator("visible=true").first).to_be_visible()


def leads_with(page, text):
    """The lead of the page before can stand beside the new one for a moment."""
    expect(page.locator(".kattn-lead", has_text=re.compile(re.escape(text))).first).to_be_visible()
    expect(page.locator(".kattn-lead")).to_have_count(1)


def type_sentence(page, text):
    box = page.get_by_role("textbox", name="Sentence", exact=True)
    box.fill(text)
    box.press("Enter")


def offered(page, label, option):
    """Open a select box, and give one of its options. A list closes when the page scrolls, as it may for the click."""
    box, wanted = page.get_by_role("combobox", name=label), page.get_by_role("option", name=option, exact=True)
    for _ in range(10):
        box.click()
        page.wait_for_timeout(150)
        with suppress(PlaywrightTimeout):
            wanted.wait_for(timeout=1500)
            return wanted
    raise AssertionError(f"{label} offers no {option}, but {page.get_by_role('option').all_inner_texts()}")


def choose(page, label, option):
    settle(page)
    offered(page, label, option).click()
    settle(page)


def press(page, name):
    settle(page)
    page.locator("button", has_text=name).locator("visible=true").first.click()
    settle(page)


def turn_to(page, name, section=None):
    """A page of the menu, and one of its sections."""
    settle(page)
    page.get_by_role("link", name=name, exact=True).click()
    page.wait_for_url(f"**/{name.lower()}*")
    if section:
        press(page, section)
    settle(page)


def click_cell(page, chart, layer, head, heads):
    settle(page)
    marker = page.locator(".js-plotly-plot").nth(chart).locator(".scatterlayer .trace").last.locator(".point")
    marker.nth(layer * heads + head).scroll_into_view_if_needed()
    box = marker.nth(layer * heads + head).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    expect(page.locator(".hovertext")).to_contain_text(f"Layer {layer}, head {head}")
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    settle(page)


def downloaded(page, click):
    settle(page)  # a run that is under way replaces the button
    with page.expect_download() as download:
        click()
    return Path(download.value.path()).read_bytes()


def saved_figure(page, kind="SVG", number=0, button="Save figure"):
    """A picture's file, from the page's `number`th button."""
    settle(page)
    page.locator("button", has_text=button).locator("visible=true").nth(number).click()
    data = downloaded(page, page.get_by_test_id("stPopoverBody").get_by_role("button", name=kind).click)
    page.keyboard.press("Escape")
    expect(page.get_by_test_id("stPopoverBody")).to_have_count(0)
    return data


def fill(page, label, text):
    settle(page)
    page.get_by_role("textbox", name=label, exact=True).fill(str(text))
    page.keyboard.press("Enter")
    settle(page)


def upload(page, *paths):
    settle(page)
    page.locator("input[type=file]").last.set_input_files(paths)


def state(page):
    """What the page's address holds."""
    return dict(parse_qsl(urlsplit(page.url).query))
