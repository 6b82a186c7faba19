import base64
import shutil
import signal
from contextlib import closing
from http.client import HTTPConnection
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from agentd.models.provider import Models
from agentd.runtime.events import Noted, Ticked
from agentd.runtime.loop import Episode, play
from agentd.runtime.replay.index import list_logs
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.recorder import Recorder
from agentd.runtime.viewer.live import LiveViewer
from agentd.runtime.viewer.page import page_of
from agentd.trees.plugins import load_plugins
from agentd.worlds.building.picture import block_colour
from agentd.worlds.building.world import BuildingWorld
from support.commands import agentd
from support.orchard import HARVEST, Orchard
from support.processes import status_when
from support.serving import served
from support.tiny_world import TinyWorld
from support.trees import PLUGIN, record, spec_of

load_plugins([PLUGIN, Path(__file__).with_name("page_plugin.py")])
expect.set_options(timeout=30_000)

STORY = """
name: Story
tree:
  - {name: Chop, act: {attack: 1, ticks: 10}}
  - {wait: 1, if: {has: dirt}, optional: true}
  - {name: Think, ponder: 80}
  - {name: Run, stumble: 5, retry: 2}
"""
ROW = "task: {name: build, size: [101, 2, 2]}\ntree: lay_a_row"
CHORES = [f"chore_{number}" for number in range(12)]
IS_ON_TOP = """(element) => {
    const { left, top, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + width / 2, top + height / 2));
}"""
RELEASED = sorted(Path(__file__).parents[1].glob("released/logs/ada/*.mcap"))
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


@pytest.fixture
def viewer():
    with closing(LiveViewer()) as opened:
        yield opened


def watch(page, processes, tree, *options):
    """Start a paused daemon, and open its page."""
    daemon = processes.daemon(tree, "--name", "test", "--plugin", PLUGIN, "--view", "--paused", *options)
    client = processes.client("test")
    page.goto(status_when(client).view)
    return daemon, client


def started(spec, world, observers):
    return Episode(spec, world, world.hello(), world.reset(0, spec.task), Models(), observers)


def play_to(episode, tick):
    while episode.state.tick < tick and not episode.result:
        episode.tick()


def counts(page):
    return page.locator("#counts .chip:not(.agent)")


def row_counts(tick):
    placed = (tick + 3) // 4
    return [f"{placed} placed", f"{100 - placed} missing", "0 wrong"]


def site_picture(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.locator("#site").evaluate("canvas => canvas.toDataURL()")


def site_shows(page, colour):
    picture = Image.open(BytesIO(base64.b64decode(site_picture(page).partition(",")[2])))
    return colour in {each for _, each in picture.convert("RGB").getcolors(2**16)}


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


@pytest.mark.parametrize("frame", [(96, 128), (200, 50)])
@pytest.mark.parametrize("live", [False, True])
def test_a_worlds_own_frame_items_keys_and_observations_are_shown(page, show, viewer, tmp_path, frame, live):
    world = Orchard(frame, observed=lambda tick: {MARKUP: MARKUP})
    spec = spec_of(tmp_path, HARVEST, world=world.hello())
    if live:
        play(spec, world, 0, Models(), [viewer])
        page.goto(viewer.url)
        expect(page.locator("#tick")).to_have_value("12")
    else:
        show(record(spec, world))
    go_to(page, 6)
    expect(page.locator("#action")).to_have_text("brew cider")
    expect(page.locator("#inventory")).to_have_text("6 pear")
    facts = page.locator("#observations > .fact")
    expect(facts).to_contain_text(["stamina14", "place3, 64, -3", "drizzle", "shape20, 30", MARKUP * 2])
    assert page.locator("#observations b, #observations img").count() == 0
    page.locator("#frame").evaluate("image => image.decode().then(() => new Promise(requestAnimationFrame))")
    for part in ("#view", "#frame"):
        box = page.locator(part).bounding_box()
        assert box["height"] / box["width"] == pytest.approx(frame[0] / frame[1], rel=0.01)
        assert box["height"] < 500


def test_the_first_releases_logs_are_shown(page, show):
    survival, building, *_, killed = RELEASED
    show(survival)
    expect(page.locator("#inventory")).to_contain_text("1 iron axe")
    expect(page.locator("#decided")).to_have_text("at tick 0")
    expect(page.locator("#observations-panel")).to_be_hidden()
    assert page.locator("#frame").evaluate("image => image.decode().then(() => image.naturalWidth)") == 64
    show(building)
    expect(counts(page)).to_have_text(["0 placed", "6 missing", "0 wrong"])
    page.keyboard.press("End")
    expect(counts(page)).to_have_text(["6 placed", "0 missing", "0 wrong"])
    expect(page.locator("#inventory")).to_have_text("unlimited")
    show(killed)
    expect(running(page)).to_have_text("Walk")
    expect(page.locator("#outcome")).to_have_text("the episode has not ended by tick 5")


def test_a_part_of_a_log_starts_with_the_tree_as_it_stood(page, show, tmp_path):
    show(record(spec_of(tmp_path, STORY)), first=61)
    expect(page.locator(".row .state")).to_have_text(["running 61", "success", "skipped", "running 51", ""])
    expect(page.locator("#decided")).to_have_text("at tick 58")


def test_a_site_without_a_blueprint_shows_its_blocks(page, show, tmp_path):
    text = "task: {name: build, size: [3, 2, 3]}\ntree: [{act: {build: place, block: bricks}}, wait]"
    show(record(spec_of(tmp_path, text), BuildingWorld()))
    expect(page.locator("#view-panel")).to_be_hidden()
    assert not site_shows(page, block_colour("bricks"))
    page.keyboard.press("End")
    expect(counts(page)).to_have_text(["1 blocks"])
    assert site_shows(page, block_colour("bricks"))


def test_every_tick_of_a_build_has_its_own_picture_and_counts(page, show, tmp_path):
    path = record(spec_of(tmp_path, ROW), BuildingWorld())
    pictures = {}
    for first, ticks in [(0, (0, 301, 300, 298, 7, 398, 301)), (300, (300, 301, 398))]:
        show(path, first)
        for tick in ticks:
            go_to(page, tick)
            expect(counts(page)).to_have_text(row_counts(tick))
            picture = site_picture(page)
            assert pictures.setdefault(tick, picture) == picture
    assert len(set(pictures.values())) == len(pictures)
    assert "site: placed 75, missing 25, wrong 0" in agentd("replay", "show", "--tick", 298).stdout


def test_a_picture_of_an_earlier_tick_says_so(page, show, tmp_path):
    show(record(spec_of(tmp_path, STORY)))
    go_to(page, 52)
    expect(page.locator("#framed")).to_have_text("at tick 50")
    go_to(page, 54)
    expect(page.locator("#framed")).to_be_hidden()


def test_a_log_that_picks_an_episode_up_starts_where_it_did(page, show, tmp_path):
    spec, world, recorder = spec_of(tmp_path, ROW), BuildingWorld(), Recorder("test")
    earlier = started(spec, world, [])
    play_to(earlier, 20)
    later = Episode(
        spec_of(tmp_path, "tree: {wait: 9}"), world, world.hello(), world.observe(), Models(), [recorder]
    )
    play_to(later, 30)
    recorder.close(60)
    show(recorder.path, first=20)
    expect(page.locator("#tick")).to_have_value("20")
    expect(counts(page)).to_have_text(["5 blocks"])
    expect(page.locator("#events")).to_have_text("29the tree succeeded")
    assert "This log picks the episode up at tick 20." in agentd("replay", "show", "--tick", 20).stdout
    assert list_logs(None, 9).ticks == 9


@pytest.mark.parametrize("width", [1366, 390])
@pytest.mark.parametrize(
    ("leaf", "told"),
    [("wait: forever", "out of time"), ("stumble: 1", "Culprit: tripped"), ("fail: null", "gave up")],
)
def test_a_click_on_a_failure_names_its_node_and_brings_it_into_view(page, show, tmp_path, width, leaf, told):
    filler = ", ".join(["wait"] * 60)
    stage = f"{{name: Stage, sequence: [wait, {{name: Culprit, {leaf}}}]}}"
    page.set_viewport_size({"width": width, "height": 768})
    show(
        record(
            spec_of(tmp_path, f"task: {{name: forest, max_ticks: 70}}\ntree: [{filler}, {stage}, {filler}]")
        )
    )
    failure = page.locator(".event.failure")
    expect(failure).to_contain_text(f"{told}in Stage > Culprit")
    failure.click()
    expect(page.locator(".row.marked .name")).to_have_text("Culprit")
    page.wait_for_function(f"() => ({IS_ON_TOP})(document.querySelector('.row.marked'))")


def test_a_traceback_opens_whatever_else_happened_on_its_tick(page, show, tmp_path):
    leaves = "{name: A, explode: 2, optional: true}, {name: B, explode: 0, optional: true}, fail"
    show(record(spec_of(tmp_path, f"tree: [{leaves}]")))
    for name in "AB":
        error = page.locator(".event.skill_error", has_text=f"{name}: raised")
        error.locator(".at").click()
        expect(error.locator("pre")).to_be_visible()
        expect(error.locator("pre")).to_contain_text("ValueError: boom")
        expect(page.locator(".row.marked .name")).to_have_text(name)


def test_every_skill_has_a_colour_of_its_own(page, show, tmp_path):
    show(record(spec_of(tmp_path, f"tree: [{', '.join(CHORES)}]")))
    expect(page.locator("#legend .skill")).to_have_text(CHORES)
    dots = page.locator("#legend .skill .dot")
    colours = dots.evaluate_all("dots => dots.map(dot => getComputedStyle(dot).backgroundColor)")
    assert len(set(colours)) == len(CHORES)


def test_a_decision_is_shown_whole_and_exactly(page, show, tmp_path):
    show(record(spec_of(tmp_path, "tree: explain_much"), seed=2**63 - 1))
    expect(page.locator("#facts")).to_contain_text(f"seed {2**63 - 1}")
    figures = ["10234.5", "1234567.891", "0.99999", "0.1", "33333.333"]
    expect(page.locator("#decision > .fact > .number")).to_have_text(figures)
    said = agentd("replay", "show").stdout
    assert all(f"  x{index}: {figure}\n" in said for index, figure in enumerate(figures))
    for summary in page.locator("#decision summary").all():
        summary.click()
    for last in ("move 29", "the end", "name hut"):
        expect(page.locator("#decision")).to_contain_text(last)


def test_a_tick_may_be_written_as_the_page_writes_it(page, show, tmp_path):
    show(record(spec_of(tmp_path, "tree: {wait: 1200}")))
    page.goto(f"{page.url}#1,195")
    page.reload()
    expect(page.locator("#tick")).to_have_value("1195")
    go_to(page, "1,001")
    expect(page.locator(".row .state")).to_have_text("running 1,001")
    for wrong, shown in [("soon", "1001"), ("5000", "1200")]:
        go_to(page, wrong)
        expect(page.locator("#notice")).to_have_text(f'There is no tick "{wrong}" here, only 0 to 1,200.')
        expect(page.locator("#tick")).to_have_value(shown)


def test_a_deep_tree_is_readable_on_a_telephone(page, show, tmp_path):
    tree = "{name: Unmistakable cobblestone, wait: 2000}"
    for _ in range(20):
        tree = f"{{sequence: [{tree}]}}"
    page.set_viewport_size({"width": 390, "height": 800})
    show(record(spec_of(tmp_path, f"task: {{name: forest, max_ticks: 9}}\ntree: {tree}")))
    name = page.locator(".row.leaf .name")
    assert name.evaluate("name => name.getClientRects().length") <= 2
    lefts = page.locator(".row .dot").evaluate_all(
        "dots => dots.map(dot => dot.getBoundingClientRect().left)"
    )
    assert lefts == sorted(set(lefts))
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_page_follows_a_running_daemon(page, processes):
    with served(TinyWorld()) as world:
        daemon, client = watch(page, processes, STORY, "--world", world)
        assert client.status().rate == 20
        expect(page.locator("#title")).to_have_text("Story")
        client.step(7)
        expect(page.locator("#tick")).to_have_value("7")
        expect(page.locator("#inventory")).to_have_text("7 log")
        client.step(5)
        expect(running(page)).to_have_text("Think")
        expect(page.locator("#inventory")).to_have_text("10 log")
        expect(page.locator("#events")).to_contain_text("step")
        client.reset(5)
        expect(page.locator("#facts")).to_contain_text("seed 5")
        expect(page.locator("#inventory")).to_have_text("empty")
        client.resume()
        expect(page.locator("#state")).to_have_text("running")
        daemon.result(status=1)
    expect(page.locator("#outcome")).to_have_text("failure after 100 ticks: Run: tripped")
    expect(page.locator("#state")).to_have_text("The daemon has gone")


def test_the_page_says_what_ctl_status_says(page, processes):
    state = page.locator("#state")
    endpoint = f"ipc://{processes.folder}/world"
    world = processes.world(endpoint, step_timeout_s=1)
    first = "task: {name: forest, inventory: {dirt: 3}}\ntree: {wait: forever}"
    daemon, client = watch(page, processes, first, "--world", endpoint, "--on-finish", "wait")
    expect(state).to_have_text("paused")
    expect(page.locator("#inventory")).to_have_text("3 dirt")
    client.step(40)
    status_when(client, lambda status: status.tick == 40)
    client.load(spec_of(processes.folder, "name: Second\ntree: {wait: 2}"))
    page.reload()
    expect(page.locator("#title")).to_have_text("Second")
    expect(page.locator("#tick")).to_have_value("40")
    expect(page.locator("#daemon")).to_have_text("pausedSecond · tick 40 on seed 0")
    client.resume()
    expect(state).to_have_text("waiting")
    client.load(spec_of(processes.folder, first))
    client.step(10**9, wait=False)
    expect(state).to_have_text("stepping")
    client.resume()
    world.kill()
    expect(state).to_have_text("reconnecting")
    expect(page.locator("#doing")).to_contain_text("world fault: ")
    daemon.send_signal(signal.SIGSTOP)
    expect(state).to_have_text("The daemon does not answer")
    daemon.send_signal(signal.SIGCONT)
    client.stop()
    expect(state).to_have_text("The daemon has gone")
    expect(page.locator("#live")).to_be_hidden()


def test_the_page_notices_a_daemon_that_was_killed(page, processes):
    with served(TinyWorld()) as world:
        daemon, _ = watch(page, processes, STORY, "--world", world)
        expect(page.locator("#state")).to_have_text("paused")
        daemon.kill()
        expect(page.locator("#state")).to_have_text("The daemon has gone")


def test_a_live_build_that_is_opened_late_has_every_tick(page, viewer, tmp_path):
    episode = started(spec_of(tmp_path, ROW), BuildingWorld(), [viewer])
    viewer.watch(lambda: episode.state)
    play_to(episode, 302)
    page.goto(viewer.url)
    expect(page.locator("#state")).to_have_text("starting")
    expect(page.locator("#tick")).to_have_value("302")
    expect(counts(page)).to_have_text(row_counts(302))
    expect(page.locator("#action")).to_have_text("not chosen yet")
    go_to(page, 100)
    expect(counts(page)).to_have_text(row_counts(100))


def test_later_episodes_are_listed_while_an_earlier_one_is_studied(page, viewer, tmp_path):
    spec = spec_of(tmp_path, STORY)
    lost = started(spec, TinyWorld(), [viewer])
    play_to(lost, 30)
    page.goto(viewer.url)
    expect(page.locator("#tick")).to_have_value("29")
    go_to(page, 12)
    lost.end("failure", "the world lost the episode", world_fault=True)
    for seed in range(1, 7):
        play(spec_of(tmp_path, "name: Nap\ntree: {wait: 3}"), TinyWorld(), seed, Models(), [viewer])
    naps = [
        f"{seed + 1}. Nap, seed {seed}success after 3 ticks: the tree succeeded" for seed in range(6, 0, -1)
    ]
    loss = "failure after 30 ticks: the world lost the episode"
    expect(page.locator(".episode")).to_have_text([*naps, f"1. Story, seed 0{loss}"])
    expect(page.locator("#outcome")).to_have_text(loss)
    expect(running(page)).to_have_text("Think")
    page.locator(".episode", has_text="seed 4").click()
    expect(page.locator("#facts")).to_contain_text("seed 4")
    page.click("#live")
    expect(page.locator("#facts")).to_contain_text("seed 6")


def test_a_page_that_opens_late_gets_the_tree_and_the_latest_ticks(page, viewer, tmp_path):
    play(spec_of(tmp_path, "tree: [wait, {name: Think, ponder: 9000}]"), TinyWorld(), 0, Models(), [viewer])
    viewer.catch_up(60)
    page.goto(viewer.url)
    expect(page.locator("#tick")).to_have_value("9001")
    page.keyboard.press("Home")
    expect(page.locator("#tick")).to_have_value("2000")
    expect(page.locator(".row .state")).to_have_text(["running 2,000", "success", "running 1,999"])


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
