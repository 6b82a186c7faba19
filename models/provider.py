"""The models that one tick loop plays with."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Literal, NamedTuple, TypeAlias

from agentd.base.errors import InputError
from agentd.models.store import Store

POLL_S = 0.05


@dataclass(frozen=True)
class Loaded:
    version: str
    model: Any
    pinned: bool = False


Selection: TypeAlias = dict[str, Loaded]


class ModelEvent(NamedTuple):
    kind: Literal["model_swap", "model_refused"]
    facts: dict[str, Any]


class Models:
    """Loads each model once and keeps it. Calling it with a name gives that model.

    Models in `given` win over pins and over the store: evaluation plays the versions that it fixed.
    """

    def __init__(self, store: Store | None = None, given: Mapping[str, Loaded] | None = None) -> None:
        self._store = store or Store()
        self._given = dict(given or {})
        # Replaced, never changed in place, so other threads can read it.
        self._loaded: Selection = {}

    def __call__(self, name: str) -> Any:
        if name not in self._loaded:
            self._loaded = {**self._loaded, **self.prepare([name], {})}
        return self._loaded[name].model

    @property
    def versions(self) -> dict[str, str]:
        return {name: loaded.version for name, loaded in self._loaded.items()}

    def require(self, names: Iterable[str], pins: Mapping[str, str]) -> None:
        """Get ready for a tree. If a model is missing or bad, raises `InputError` and changes nothing."""
        self.adopt(self.prepare(names, pins))

    def prepare(self, names: Iterable[str], pins: Mapping[str, str]) -> Selection:
        """The slow half of `require`, which any thread may run."""
        return {name: self._given.get(name) or self._select(name, pins.get(name)) for name in [*names, *pins]}

    def adopt(self, selection: Selection) -> None:
        """The quick half of `require`, for the tick thread."""
        self._loaded = selection

    def swap(self) -> list[ModelEvent]:
        """For the tick thread, between ticks: put checked new versions in place and say what happened."""
        return []

    def close(self) -> None:
        pass

    def _select(self, name: str, pin: str | None) -> Loaded:
        held = self._loaded.get(name)
        if held and (held.version == pin or not (pin or held.pinned)):
            return Loaded(held.version, held.model, pinned=pin is not None)
        if pin:
            return Loaded(pin, self._store.load(name, pin), pinned=True)
        return self._load_current(name)

    def _load_current(self, name: str) -> Loaded:
        version = self._store.resolve(name)
        return Loaded(version, self._store.load(name, version))


class LiveModels(Models):
    """Follows the store: a thread loads and checks each new current version, and `swap` puts it in place."""

    def __init__(self, store: Store | None = None) -> None:
        super().__init__(store)
        self._offers: SimpleQueue[tuple[str, Loaded] | ModelEvent] = SimpleQueue()
        self._taken = threading.Event()
        self._refused: dict[str, str | None] = {}
        """The current version that was found bad, or None if the store cannot say which is current."""
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="model-watcher", daemon=True)
        self._watcher.start()

    def swap(self) -> list[ModelEvent]:
        events = []
        while not self._offers.empty():
            offer = self._offers.get()
            if isinstance(offer, ModelEvent):
                events.append(offer)
                continue
            name, new = offer
            old = self._loaded.get(name)
            if old and not old.pinned and old.version != new.version:
                self._loaded = {**self._loaded, name: new}
                facts = {"name": name, "version": new.version, "previous": old.version}
                events.append(ModelEvent("model_swap", facts))
            self._taken.set()
        return events

    def close(self) -> None:
        self._closed.set()
        self._taken.set()

    def _load_current(self, name: str) -> Loaded:
        """As while running, a bad current version leaves the one before it in charge."""
        version, model, passed_over = self._store.in_use(name)
        if passed_over:
            self._refuse(name, *passed_over[0])
        return Loaded(version, model)

    def _watch(self) -> None:
        while not self._closed.wait(POLL_S):
            for name, held in self._loaded.items():
                if not held.pinned:
                    self._look_at(name, held)

    def _look_at(self, name: str, held: Loaded) -> None:
        version = None
        try:
            version = self._store.resolve(name)
            if version == self._refused.get(name):
                return
            self._refused.pop(name, None)
            if version != held.version:
                self._offer(name, Loaded(version, self._store.load(name, version)))
        except (InputError, OSError, MemoryError) as error:
            if (name, version) not in self._refused.items():
                self._refuse(name, version, error)

    def _offer(self, name: str, loaded: Loaded) -> None:
        # One at a time, so that models do not pile up while the tick thread waits for a world.
        self._taken.clear()
        self._offers.put((name, loaded))
        if not self._closed.is_set():
            self._taken.wait()

    def _refuse(self, name: str, version: str | None, error: Exception) -> None:
        self._refused[name] = version
        self._offers.put(
            ModelEvent("model_refused", {"name": name, "version": version, "reason": str(error)})
        )
