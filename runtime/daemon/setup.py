"""Opens everything that a daemon needs, with its log lines and signals, and closes it again."""

import itertools
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import structlog
import zmq

from agentd.base.errors import InputError
from agentd.base.locks import Lock, Taken
from agentd.models.provider import LiveModels
from agentd.net.keys import KeyFolder
from agentd.net.service import Notifier, enforce_exit
from agentd.net.sockets import Endpoint, Listener, listening
from agentd.runtime.control.messages import DEFAULT_NAME, MAX_MESSAGE_BYTES, Status, named_endpoint, run_file
from agentd.runtime.control.server import ControlServer, EventStream
from agentd.runtime.daemon.bookmark import Bookmark
from agentd.runtime.daemon.commands import Commands
from agentd.runtime.daemon.daemon import Daemon, Resources
from agentd.runtime.daemon.settings import Settings
from agentd.runtime.daemon.simulator import SimulatorProcess
from agentd.runtime.events import EpisodeEnded, EpisodeStarted, Event, Noted, Observer, Ticked, TreeLoaded
from agentd.runtime.replay.recorder import Recorder
from agentd.trees.loader import load_tree
from agentd.trees.plugins import load_plugins
from agentd.worlds.sim.tasks import HELLO

if TYPE_CHECKING:
    from agentd.runtime.viewer.live import LiveViewer

EXIT_GRACE_S = 1.5
EVENT_BACKLOG = 2000

log = structlog.get_logger()


@contextmanager
def running_daemon(settings: Settings) -> Iterator[Daemon]:
    """A daemon that is ready to `run`. For the main thread, since it takes over the process's signals."""
    if settings.tree is None:
        raise InputError("no tree is given; try: agentd --tree craft_pickaxe.yaml")
    load_plugins(settings.plugin)
    read_tree = partial(load_tree, settings.tree, settings.set, None if settings.world else HELLO)
    spec = read_tree()
    with ExitStack() as stack:
        name, name_lock = _claim_name(settings.name)
        stack.callback(name_lock.close)
        control, stream = _listen(stack, settings, name)
        simulator = None
        if settings.world is None:
            endpoint = str(named_endpoint(name, "world"))
            simulator = stack.enter_context(closing(SimulatorProcess(endpoint, spec.task.name)))
        budget_bytes = int(settings.log_budget_mb * 2**20)
        recorder = stack.enter_context(closing(Recorder(name, budget_bytes))) if settings.log else None
        observers: list[Observer] = [*filter(None, [recorder]), stream, EventLogger()]
        viewer = _open_viewer(stack, settings.view_port) if settings.view else None
        observers += filter(None, [viewer])
        resources = Resources(
            name=name,
            name_lock=name_lock,
            simulator=simulator,
            models=stack.enter_context(closing(LiveModels())),
            bookmark=stack.enter_context(closing(Bookmark(settings, name, spec))),
            notifier=Notifier(),
            stream=stream,
            recorder=recorder,
            view_url=viewer.url if viewer else None,
            observers=observers,
        )
        daemon = Daemon(settings, spec, resources)
        if viewer:
            viewer.follow(daemon.status)
        for follower in filter(None, (recorder, viewer)):
            follower.watch(daemon.world_state)
        commands = Commands(daemon, resources.notifier, read_tree)
        _handle_signals(daemon, commands)
        stack.enter_context(closing(ControlServer(control, daemon.status, commands.submit)))
        stack.enter_context(explaining_waits(daemon.status))
        yield daemon


def _claim_name(wanted: str | None) -> tuple[str, Lock]:
    """Without a wish, the first free one of `default`, `default-2` and so on."""
    spares = (f"{DEFAULT_NAME}-{number}" for number in itertools.count(2))
    name = DEFAULT_NAME if wanted is None else wanted
    while True:
        try:
            return name, Lock(run_file(name, "lock"))
        except Taken:
            if wanted:
                raise InputError(
                    f"a daemon named '{name}' is already running; choose another --name"
                ) from None
            name = next(spares)


def _listen(stack: ExitStack, settings: Settings, name: str) -> tuple[Listener, EventStream]:
    def bound(kind: int, endpoint: Endpoint, max_message_bytes: int, queue_length: int) -> Listener:
        keys = KeyFolder.at(Path(settings.keys) if settings.keys else None) if endpoint.host else None
        limits = {"max_message_bytes": max_message_bytes, "queue_length": queue_length}
        return stack.enter_context(listening(kind, endpoint, keys, **limits))

    control = Endpoint.parse(settings.control) if settings.control else named_endpoint(name)
    usual_events = replace(control, port=0) if control.host else named_endpoint(name, "events")
    events = Endpoint.parse(settings.events) if settings.events else usual_events
    router = bound(zmq.ROUTER, control, MAX_MESSAGE_BYTES, 200)
    stream = EventStream(bound(zmq.XPUB, events, 1024, EVENT_BACKLOG))
    log.info("listening", name=name, control=str(control))
    return router, stream


def _open_viewer(stack: ExitStack, port: int) -> "LiveViewer":
    from agentd.runtime.viewer.live import LiveViewer

    viewer = stack.enter_context(closing(LiveViewer(port)))
    log.info("watch it in a browser", url=viewer.url)
    return viewer


def _handle_signals(daemon: Daemon, commands: Commands) -> None:
    signal.signal(signal.SIGTERM, lambda *_: daemon.stop())
    signal.signal(signal.SIGINT, lambda *_: daemon.stop(exit_status=128 + signal.SIGINT))
    signal.signal(signal.SIGHUP, lambda *_: commands.reload())
    enforce_exit(EXIT_GRACE_S)


class EventLogger:
    def __init__(self) -> None:
        self._seen: set[str] = set()

    def __call__(self, event: Event) -> None:
        match event:
            case Ticked(state=state):
                for item, count in state.obs.get("inventory", {}).items():
                    if count and item not in self._seen:
                        self._seen.add(item)
                        log.info("new item", item=item, tick=state.tick)
            case EpisodeStarted(state=state):
                self._seen = {item for item, count in state.obs.get("inventory", {}).items() if count}
                facts = {"world": event.world.name, "task": state.task.name, "seed": state.seed}
                log.info("episode picked up" if state.tick else "episode started", **facts, tick=state.tick)
            case TreeLoaded():
                log.info("tree loaded", tree=event.tree["name"], tick=event.tick)
            case Noted(kind="command" | "model_swap"):
                log.info(event.kind.replace("_", " "), **event.facts | {"tick": event.tick})
            case Noted():
                facts = {
                    "exception" if key == "traceback" else key: fact for key, fact in event.facts.items()
                }
                log.warning(event.kind.replace("_", " "), **facts | {"tick": event.tick})
            case EpisodeEnded(result=result):
                log.info("episode ended", status=result.status, reason=result.reason, ticks=result.ticks)


@contextmanager
def explaining_waits(status: Callable[[], Status]) -> Iterator[None]:
    """Say what the daemon is waiting for. A thread does it, since the tick thread may be what is busy."""
    done = threading.Event()

    def watch() -> None:
        told = None
        while not done.wait(0.25):
            if (reason := status().busy) and reason != told:
                log.info("waiting", reason=reason)
            told = reason

    threading.Thread(target=watch, name="explainer", daemon=True).start()
    try:
        yield
    finally:
        done.set()
