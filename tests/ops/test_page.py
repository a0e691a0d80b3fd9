"""The status page in headless Chromium. Screenshots are left in .cache/screenshots/."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import CACHE, wait_until
from harness.process import PATIENCE
from ops.reports import StoredRun

OFF_THE_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "<img src=x onerror=document.title='ran'>"

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFF_THE_NETWORK)


@pytest.fixture
def visit(browser, request):
    """Every visit also checks that the page throws nothing and asks no other server."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(PATIENCE * 1000)
    errors, asked, servers = [], [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: asked.append(request.url))

    def go(served):
        servers.append(served.url)
        page.goto(served.url)
        return page

    yield go
    page.screenshot(path=CACHE / f"screenshots/{request.node.name}.png", full_page=True)
    page.close()
    assert not errors
    assert all(url.startswith(tuple(servers)) for url in asked)


def test_a_live_run_is_followed_to_its_end(source, serve, visit):
    tenant, sidecar = source
    tenant.seed("ln_held", rows=5000)
    tenant.seed("ln_spoilt")
    tenant.spoil("ln_spoilt", 10)
    tenant.seed("ln_refused")
    tenant.fault("query", "refuse", table="ln_refused", times=0, message=MARKUP)
    held = tenant.fault("row", "hold", table="ln_held", row=4000)
    served = serve("--sidecar", sidecar.url, "--sessions", 3, "--run-at-start")
    page = visit(served)

    expect(page.locator("#active tbody tr")).to_contain_text(["ln_held"])
    expect(page.locator("#failures li .pill")).to_have_text(["failed", "fallback"])
    expect(page.locator("#failures li").first).to_contain_text(MARKUP)
    expect(page.locator("#timeline .logins .bar")).to_have_count(3)
    expect(page.locator("#timeline .bar.fallback")).to_have_count(1)

    held.release()
    expect(page.locator("#summary .pill")).to_have_text("failed")
    expect(page.locator("#summary")).to_contain_text("5,100rows landed")
    expect(page.locator("#active")).to_be_hidden()

    served.process.kill()
    expect(page.locator("#problems")).to_contain_text("does not answer")


def test_among_350_tables_slow_and_stuck_show_on_the_first_screen(source, serve, visit, landfall):
    run = StoredRun(age=-600)
    for number in range(240):
        started = 110 - number // 8 * 1.6
        run.table(f"ln_t{number:03}", "ok", 9000, started, started - 1, started - 1.5)
    run.at_every_pace()
    for number in range(240, 346):
        run.table(f"ln_t{number:03}", "pending")
    run.write(landfall.to)
    page = visit(serve("--sidecar", source[1].url))

    rows = page.locator("#active tbody tr")
    expect(rows.locator(".pill")).to_have_text(["stuck", "slow", "waiting", "running"])
    expect(rows.first).to_contain_text("45 s ago")
    tiles = page.locator(".tiles .tile")
    expect(tiles).to_have_count(350)
    expect(tiles.last).to_be_in_viewport()
    expect(rows.last).to_be_in_viewport()
    look = "tile => { const s = getComputedStyle(tile); return [s.background, s.borderRadius] }"
    stuck, slow, fast = (
        page.locator(f".tiles .{state}").evaluate(look) for state in ("stuck", "slow", "running")
    )
    assert len({stuck[0], slow[0], fast[0]}) == 3
    assert slow[1] != stuck[1], "they must differ without colour too"

    expect(page.locator("#timeline .streams .lane")).to_have_count(8)

    page.locator(".tiles .stuck").click()
    expect(page.locator("#tables td.name")).to_have_text(["t_stuck"])
    page.locator("#filter").fill("LN_T34")
    expect(page.locator("#tables td.name")).to_have_count(6)
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_past_runs_open_and_their_words_stay_text(source, serve, visit, landfall):
    old = StoredRun("failed", age=7200)
    for name in MARKUP, *(f"t{number}" for number in range(30)):
        old.table(name, "failed", started=50, finished=40, error=MARKUP, warnings=[MARKUP])
    old.write(landfall.to)
    StoredRun(age=3600).at_every_pace().write(landfall.to)
    StoredRun("not_started", error=MARKUP).write(landfall.to)
    served = serve("--sidecar", source[1].url)
    wait_until(lambda: len(served.status()["runs"]) == 3, "the reports to be read")
    page = visit(served)

    expect(page.locator("#runs .pill")).to_have_text(["not started", "lost", "failed"])
    expect(page.locator("#summary .problem")).to_have_text(MARKUP)
    page.locator("#runs tbody a").nth(1).click()
    expect(page.locator("#summary .problem")).to_contain_text("it was killed")
    page.locator("#runs tbody a").nth(2).click()
    expect(page.locator("#summary")).to_contain_text(old.id)
    expect(page.locator("#failures li")).to_have_count(1)
    expect(page.locator("#failures li")).to_contain_text("and 19 more")
    expect(page.locator("#tables td.name").first).to_have_text(MARKUP)
    assert page.locator("img").count() == 0
