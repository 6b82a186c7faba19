"""Tells the story of a run in log lines."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

from agentd.runtime.control.messages import Status
from agentd.runtime.events import EpisodeEnded, EpisodeStarted, Event, Noted, Ticked, TreeLoaded

log = structlog.get_logger()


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
