import shutil
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from agentd.models.provider import Models
from agentd.runtime.events import Noted, Ticked
from agentd.runtime.loop import play
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.recorder import Recorder
from agentd.runtime.viewer.live import LiveViewer
from agentd.runtime.viewer.page import page_of
from agentd.trees.plugins import load_plugins
from agentd.worlds.building.world import BuildingWorld
from support.commands import agentd
from support.processes import Processes, status_when
from support.serving import served
from support.tiny_world import TinyWorld
from support.trees import PLUGIN, record, spec_of

load_plugins([PLUGIN])
expect.set_options(timeout=30_000)

STORY = """
name: Story
tree:
  - {name: Chop, act: {attack: 1, ticks: 10}}
  - {wait: 1, if: {has: dirt}, optional: true}
  - {name: Think, ponder: 80}
  - {name: Run, stumble: 5, retry: 2}
"""
MARKUP = "</script><img src=x onerror=document.title='owned'><b>bold</b>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Debian's chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab, in which no script may fail and nothing may be fetched from elsewhere."""
    tab, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
    tab.on("pageerror", faults.append)
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    tab.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield tab
    tab.close()
    assert not faults


@pytest.fixture
def show(page, tmp_path):
    def open_log(path, first=0):
        log = Log(path)
        (tmp_path / "page.html").write_bytes(page_of(log, first, log.last))
        page.goto((tmp_path / "page.html").as_uri())
        expect(page.locator(".row").first).to_be_visible()

    return open_log


def running(page):
    return page.locator(".row.running.leaf .name")


def go_to(page, tick):
    page.fill("#tick", str(tick))
    page.locator("#tick").blur()


def test_the_page_steps_scrubs_and_plays(page, tmp_path):
    agentd("replay", "view", record(spec_of(tmp_path, STORY)), "--out", tmp_path / "story.html")
    page.goto((tmp_path / "story.html").as_uri())
    expect(page.locator("#outcome")).to_have_text("failure after 100 ticks: Run: tripped")
    expect(running(page)).to_have_text("Chop")
    page.click("#step")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#inventory")).to_have_text("2 log")
    expect(page.locator("#action")).to_have_text("attack")
    page.click("#later")
    expect(page.locator("#tick")).to_have_value("10")
    page.click("#timeline")
    expect(page.locator("#tick")).to_have_value("50")
    expect(running(page)).to_have_text("Think")
    expect(page.locator("#decided")).to_have_text("at tick 50")
    expect(page.locator("#decision .number")).to_have_text(["20", "16"])
    expect(page.locator("#decision .bar")).to_have_count(2)
    expect(page.locator("#signs")).to_have_text("trunkaimed")
    assert page.locator("#frame").evaluate("image => image.decode().then(() => image.naturalWidth)") == 64
    page.select_option("#speed", "16")
    page.click("#play")
    expect(page.locator("#tick")).to_have_value("100")
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator(".row.failure.leaf .reason")).to_have_text("tripped")
    page.locator(".event.failure").first.click()
    expect(page.locator("#tick")).to_have_value("95")


def test_the_timeline_marks_skills_failures_commands_and_swaps(page, show, tmp_path):
    recorder = Recorder("test")

    def meddle(event):
        if isinstance(event, Ticked) and event.state.tick == 30:
            recorder(Noted(tick=30, kind="command", facts={"command": "pause"}))
            recorder(Noted(tick=30, kind="model_swap", facts={"name": "survival", "version": "4"}))

    play(spec_of(tmp_path, STORY), TinyWorld(), 0, Models(), [recorder, meddle])
    recorder.close(60)
    show(recorder.path)
    expect(page.locator("#legend .skill")).to_have_text(["act", "ponder", "stumble"])
    expect(page.locator("#legend .mark")).to_have_text(["new item", "command", "model swap", "failure"])
    expect(page.locator("#facts")).not_to_contain_text("survival@4")
    go_to(page, 30)
    expect(page.locator("#facts")).to_contain_text("survival@4")


def test_markup_stays_text(page, show, tmp_path):
    text = """
    params: {m: required}
    name: $m
    about: $m
    tree: [{name: $m, ponder: {ticks: 9, about: $m}}, {stumble: {reason: $m}}]
    """
    show(record(spec_of(tmp_path, text, {"m": MARKUP})))
    page.keyboard.press("End")
    page.hover("#timeline")
    for place in ("#title", "#about", ".row .name", "#outcome", "#decision", "#events", "#hint"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    assert page.locator("b, img:not([id])").count() == 0
    assert page.title() != "owned"


def test_a_part_of_a_log_starts_with_the_tree_as_it_stood(page, show, tmp_path):
    show(record(spec_of(tmp_path, STORY)), first=61)
    expect(page.locator(".row .state")).to_have_text(["running 61", "success", "skipped", "running 51", ""])
    expect(page.locator("#decided")).to_have_text("at tick 58")


def test_a_build_shows_its_site(page, show, tmp_path):
    text = "task: {name: build, size: [3, 2, 3]}\ntree: [{act: {build: place, block: bricks}}, wait]"
    show(record(spec_of(tmp_path, text), BuildingWorld()))
    expect(page.locator("#view-panel")).to_be_hidden()
    empty = page.locator("#site").screenshot()
    page.keyboard.press("End")
    expect(page.locator("#tick")).to_have_value("2")
    assert page.locator("#site").screenshot() != empty


def test_the_page_follows_a_running_daemon(page, tmp_path):
    processes = Processes(tmp_path)
    try:
        with served(TinyWorld()) as world:
            options = "--world", world, "--name", "test", "--plugin", PLUGIN, "--view", "--paused"
            daemon = processes.daemon(STORY, *options)
            client = processes.client("test")
            status = status_when(client)
            assert status.rate == 20
            page.goto(status.view)
            expect(page.locator("#title")).to_have_text("Story")
            client.step(12)
            expect(running(page)).to_have_text("Think")
            expect(page.locator("#inventory")).to_have_text("10 log")
            expect(page.locator("#events")).to_contain_text("step")
            client.reset(5)
            expect(page.locator("#facts")).to_contain_text("seed 5")
            expect(page.locator("#inventory")).to_have_text("empty")
            client.resume()
            daemon.result(status=1)
            expect(page.locator("#outcome")).to_have_text("failure after 100 ticks: Run: tripped")
    finally:
        processes.close()


def test_a_page_that_opens_late_gets_the_tree_and_the_latest_ticks(page, tmp_path):
    viewer = LiveViewer()
    try:
        play(
            spec_of(tmp_path, "tree: [wait, {name: Think, ponder: 9000}]"), TinyWorld(), 0, Models(), [viewer]
        )
        viewer.catch_up(60)
        page.goto(viewer.url)
        expect(page.locator("#tick")).to_have_value("9001")
        page.keyboard.press("Home")
        expect(page.locator("#tick")).to_have_value("2000")
        expect(page.locator(".row .state")).to_have_text(["running 2,000", "success", "running 1,999"])
    finally:
        viewer.close()


def test_the_live_server_answers_only_its_own_page():
    viewer = LiveViewer()
    address = urlsplit(viewer.url)

    def ask(path=address.path, method="GET", **headers):
        connection = HTTPConnection(address.netloc)
        connection.request(method, path, headers=headers)
        with connection.getresponse() as reply:
            assert reply.getheader("Access-Control-Allow-Origin") is None
            return reply.status

    try:
        assert address.hostname == "127.0.0.1"
        assert ask() == ask(address.path + "after-0") == 200
        assert ask("/") == ask("/guess/after-0") == 403
        assert ask(Host=f"other.example:{address.port}") == ask(Origin="https://other.example") == 403
        assert ask(address.path + "../../etc/passwd") == 404
        assert ask(method="POST") == 501
    finally:
        viewer.close()
