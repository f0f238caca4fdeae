import os
import re
import shutil
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from browsing import ROOT, Server, downloaded, free_port, press, see, settle, turn_to, upload, wait_until
from filelock import FileLock
from playwright.sync_api import expect
from websockets.sync.client import connect

from kattn_core.dashboard.navigation import PAGES
from kattn_core.jobs.deleting import deletion_of
from kattn_core.jobs.uploads import kept_uploads
from kattn_core.loading import registry
from kattn_core.store import holdings, storage


def status(url, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=30) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code


def cookies_of(page):
    return "; ".join(f"{cookie['name']}={cookie['value']}" for cookie in page.context.cookies())


@pytest.fixture
def page(tab):
    """Not logged in."""
    return tab(role=None)


def log_in(page, password):
    page.get_by_label("Token or password").fill(password)
    page.get_by_role("button", name="Log in").click()


def test_on_loopback_too_nothing_is_served_or_started_without_the_token(page, home, tagger_folder):
    name = registry.add(str(tagger_folder))
    with Server(home, plain=True, KATTN_MODEL=name) as server:
        page.goto(server.address("corpus", measure="excess"))
        expect(page.get_by_label("Token or password")).to_be_visible()
        for path in (*PAGES, "", "_stcore/host-config", "_stcore/metrics", "_stcore/upload_file/a/b", "media/x.csv"):
            assert status(f"{server.url}/{path}", **{"X-Kattn-Person": "owner"}) == 401
        socket = """url => new Promise(done =>
            Object.assign(new WebSocket(url), {onopen: () => done(true), onerror: () => done(false)}))"""
        assert not page.evaluate(socket, f"ws://127.0.0.1:{server.port}/_stcore/stream")
        log_in(page, "guess")
        expect(page.get_by_role("alert")).to_contain_text("not the token")
        assert not server.process.children() and not (home / "scans").exists()

        log_in(page, server.password("visitor"))
        expect(page.locator(".gtitle").first).to_contain_text("Excess")
        settle(page)
        # The browser fetches the file itself, and saves it from a blob: address.
        with page.expect_request("**/media/*") as fetched, page.expect_download():
            page.get_by_role("button", name="Heatmaps (CSV)").click()
        assert (status(fetched.value.url), status(fetched.value.url, Cookie=cookies_of(page))) == (401, 200)
        page.goto(server.address("tag", section="train"))
        see(page, "only its owner can start training")
        turn_to(page, "Models", "Add a model")
        see(page, "only its owner can add models")
        page.goto(server.address("corpus", data=str(ROOT / "README.md"), **{"from": "hub"}))
        see(page, "sentences of sample")

        page.goto(server.address("models", section="add"))
        see(page, "log in with the owner's link")
        press(page, "Settings")
        page.get_by_role("link", name="Log out").click()
        log_in(page, server.password("owner"))
        page.get_by_role("link", name="Models").click()
        press(page, "Add a model")
        expect(page.get_by_role("textbox", name="Folder or hub name")).to_be_visible()
        page.context.clear_cookies()  # as when a login lapses
        expect(page.get_by_label("Token or password")).to_be_visible()


def test_logging_out_ends_that_login_on_the_server_and_in_every_tab(server, page):
    page.goto(server.address("models", token=server.password("visitor"), section="jobs"))
    settle(page)
    assert "token" not in page.url
    copied = cookies_of(page)
    others = "; ".join(f"{name}={value}" for name, value in server.cookies("visitor").items())
    assert status(server.url, Cookie=copied) == 200
    assert status(server.url, Cookie=copied.replace("=visitor.", "=owner.")) == 401
    tab = page.context.new_page()
    tab.goto(page.url)
    see(tab, "No job has been run yet")
    page.evaluate("""() => new Promise(done => {
        window.socket = new WebSocket(`ws://${location.host}/_stcore/stream`, ["streamlit"]);
        socket.onopen = done;
    })""")
    press(page, "Settings")
    # Or the page's own watch on the login could reload it, and take the socket along.
    page.evaluate("() => { window.keptFetch = fetch; window.fetch = () => Promise.reject(); }")
    tab.goto(server.address(logout=1))
    closing = (
        "() => new Promise(done => { socket.onclose = event => done(event.code); socket.send(new Uint8Array()); })"
    )
    assert page.evaluate(closing) == 1008
    page.evaluate("() => { window.fetch = keptFetch; }")
    expect(page.get_by_label("Token or password")).to_be_visible()
    assert (status(server.url, Cookie=copied), status(server.url, Cookie=others)) == (401, 200)
    tab.go_back()
    expect(tab.get_by_label("Token or password")).to_be_visible()


def test_in_another_sites_frame_the_form_says_to_open_a_tab(server, page):
    link = server.address("models", token=server.password("visitor"), section="jobs")
    other_site = f"http://localhost:{server.port}/_stcore/health"  # to a browser, not the same site as 127.0.0.1
    page.goto(other_site)
    page.outside.remove(other_site)
    page.set_content(f"<iframe width=700 height=500 src='{link}'></iframe>")
    frame = page.frame_locator("iframe")
    expect(frame.get_by_text("won't keep a login here")).to_be_visible()
    with page.context.expect_page() as opened:
        frame.get_by_role("link", name="Open kattn in a tab of its own").click()
    expect(opened.value.get_by_label("Token or password")).to_be_visible()
    expect(opened.value.get_by_text("won't keep a login here")).to_be_hidden()
    log_in(opened.value, server.password("visitor"))
    see(opened.value, "No job has been run yet")


def test_a_file_is_the_visitors_even_if_they_close_the_tab_while_it_is_stored(server, page, tmp_path, monkeypatch):
    monkeypatch.setenv("KATTN_HOME", str(server.home))
    (tmp_path / "닫음.txt").write_text("탭을 닫았다.", encoding="utf-8")
    page.goto(server.address("tag", token=server.password("visitor"), section="tag"))
    settle(page)
    (storage.home("tagged") / "sign").touch()  # it becomes the owner's just before the server stores the upload
    with FileLock(server.home / "uploads.lock"):
        upload(page, tmp_path / "닫음.txt")
        # The browser's requests pass through Playwright, which a plain sleep would hold up.
        wait_until(lambda: page.wait_for_timeout(50) or holdings.holders("tagged:sign"), 60)
        page.close()
        status(server.url)  # answered after the socket's end has been seen
    [kept] = wait_until(lambda: [each.thing for each in kept_uploads() if each.name == "닫음.txt"])
    [holder] = wait_until(lambda: holdings.holders(kept))
    deletion_of([kept, "tagged:sign"]).carry_out()
    assert holder not in ("", holdings.OWNER)


@pytest.mark.skipif(os.name == "nt", reason="it reads the modes of files")
@pytest.mark.parametrize("plain", [False, True], ids=["kattn", "streamlit run"])
def test_the_browser_opens_logged_in_and_other_accounts_cant_see_the_token(plain, page, home, tmp_path):
    home.mkdir(mode=0o755)
    (tmp_path / "browser.py").write_text(f"import sys; open({str(tmp_path / 'asked')!r}, 'w').write(sys.argv[1])")
    desktop = {"BROWSER": f"{sys.executable} {tmp_path / 'browser.py'} %s", "DISPLAY": ":99", "HF_HUB_OFFLINE": "1"}
    with Server(home, plain=plain, opens=True, **desktop) as server:
        opened = wait_until(lambda: (tmp_path / "asked").exists() and (tmp_path / "asked").read_text(), 60)
        assert f"{server.url}/?token={server.password()}" in server.output()
        assert server.password() not in " ".join([opened, *server.process.cmdline()])
        assert opened.startswith(home.as_uri()) and home.stat().st_mode & 0o777 == 0o700
        page.goto(opened)
        page.wait_for_url(f"{server.url}/**")
        assert [cookie for cookie in page.context.cookies() if cookie["value"].startswith("owner.")]


def test_behind_nginx_under_a_sub_path_with_a_password(page, home, tagger_folder, tmp_path):
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not nginx and not os.environ.get("CI"):
        pytest.skip("This test needs nginx")
    options = ("--model", tagger_folder, "--base-path", "kattn")
    settings = {"KATTN_PASSWORD": "열려라 참깨", "KATTN_ALLOW": "hub,train"}
    settings["STREAMLIT_SERVER_CORS_ALLOWED_ORIGINS"] = origin = "https://lab.example.org"
    with Server(home, *options, base="/kattn", **settings) as server:
        documented = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deploy.md").read_text(encoding="utf-8"), re.DOTALL)[
            1
        ]
        port, temporary = (
            free_port(),
            "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")),
        )
        site = f"server {{ listen 127.0.0.1:{port}; {documented.replace('8501', str(server.port))} }}"
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary} {site} }}",
            encoding="utf-8",
        )
        proxy = subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "errors"])
        try:
            wait_until((tmp_path / "pid").exists)
            page.goto(f"http://127.0.0.1:{port}/kattn/?text=부산에+갔다.&spans=0-2-LC")
            log_in(page, "열려라 참깨")
            expect(page.locator("mark").first).to_have_text("부산")
            settle(page)
            assert "1. 부산 (LC)" in downloaded(page, page.get_by_role("button", name="CSV").first.click).decode()
            page.goto(f"http://127.0.0.1:{port}/kattn/models?section=add")
            page.get_by_role("textbox", name="Hub name").fill(str(tmp_path))
            page.keyboard.press("Enter")
            see(page, "visitors can't name folders")
            assert {cookie["path"] for cookie in page.context.cookies() if "kattn" in cookie["name"]} == {"/kattn"}
            # What a proxy that rewrites Host would send.
            stream, headers = f"ws://127.0.0.1:{server.port}/kattn/_stcore/stream", {"Cookie": cookies_of(page)}
            with connect(stream, origin=origin, additional_headers=headers, proxy=None) as socket:
                assert socket.response.status_code == 101
        finally:
            proxy.kill()
            proxy.wait()
