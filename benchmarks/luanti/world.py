"""Luanti as a `World`. Skills get the frame, the inventory and the held item; the rest is in `debug`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from agentd.base.errors import suggest
from agentd.worlds import survival
from agentd.worlds.protocol import VERSION, Action, Capabilities, State, Task, WorldError, check_keys
from agentd.worlds.sim.game import read_controls, spellings_of
from agentd.worlds.sim.tasks import SURVIVAL_TASKS
from benchmarks.luanti.game import KEYS, SILENCE_S, Game, Mapgen, Report
from benchmarks.luanti.packages import GAME_VERSION

REVISION = 1
FOREST = "deciduous_forest"
SLOTS, STACK = 32, 99
# The game has no sprint, and the mod no furnace.
ITEMS = [item for item in survival.ITEMS if item != "furnace"]
COMMANDS = {
    verb: [choice for choice in choices if choice != "furnace"]
    for verb, choices in survival.COMMANDS.items()
    if verb != "nearbySmelt"
}
ACTIONS = [*KEYS, "camera", *COMMANDS]
_SPELLINGS = spellings_of(COMMANDS)

MOST_TICKS_TO_GENERATE = 2000
TURNS_TO_LOAD, TICKS_TO_LAND = 24, 20


class LuantiWorld:
    """Each episode is a new run of the game."""

    def __init__(self, mapgen: Mapgen = "v7") -> None:
        self._mapgen = mapgen
        self._game: Game | None = None
        self._state: State | None = None

    def hello(self) -> Capabilities:
        return Capabilities(
            version=VERSION,
            name=f"Luanti {GAME_VERSION} ({self._mapgen})",
            tasks=["survival"] if self._mapgen == "v6" else ["forest", "survival"],  # v6 names no biomes.
            observations=list(survival.OBSERVATIONS),
            actions=ACTIONS,
            items=ITEMS,
            commands=COMMANDS,
            frame=(survival.FRAME_SIZE, survival.FRAME_SIZE),
            field_of_view=survival.FIELD_OF_VIEW,
            revision=f"{REVISION}-{self._mapgen}",
            step_timeout_s=SILENCE_S + 10,
        )

    def reset(self, seed: int, task: Task) -> State:
        task = self._with_defaults(task)
        if seed < 0:
            raise WorldError("bad_request", f"the seed must be 0 or more, not {seed}")
        self.close()
        with self._closing_on_faults():
            biome = FOREST if task.name == "forest" else None
            self._game = game = Game(seed, self._mapgen, biome, task.inventory or {})
            report = _land(game)
        return self._show(game, report, State(seed=seed, task=task, tick=0, obs={}))

    def observe(self) -> State:
        if self._state is None:
            raise WorldError("lost", "no episode has started")
        return self._state

    def step(self, action: Action) -> State:
        last, game = self.observe(), self._game
        assert game
        if last.done:
            raise WorldError("stale", f"the episode has ended: {last.reason}")
        check_keys(action, frozenset(ACTIONS))
        _, pitch, yaw, commands = read_controls(action, _SPELLINGS)
        with self._closing_on_faults():
            report = game.tick([key for key in KEYS if action.get(key)], (pitch, yaw), commands)
        logs = (report.inventory or {}).get("log", 0) - last.obs["inventory"].get("log", 0)
        return self._show(
            game, report, msgspec.structs.replace(last, tick=last.tick + 1, reward=max(0.0, logs))
        )

    def close(self) -> None:
        game, self._game, self._state = self._game, None, None
        if game:
            game.close()

    def _with_defaults(self, task: Task) -> Task:
        if task.name not in (tasks := self.hello().tasks):
            raise WorldError("unsupported", f"no task '{task.name}'; {suggest(task.name, tasks)}")
        if task.options or task.size:
            raise WorldError("bad_request", "Luanti takes neither task.options nor task.size")
        rules = SURVIVAL_TASKS[task.name]
        inventory = rules.start | (task.inventory or {})
        for item in inventory.keys() - ITEMS:
            raise WorldError("bad_request", f"task.inventory: no item '{item}'; {suggest(item, ITEMS)}")
        stacks = (n if item in survival.TOOLS else math.ceil(n / STACK) for item, n in inventory.items())
        if sum(stacks) > SLOTS:
            raise WorldError("bad_request", f"task.inventory does not fit in the {SLOTS} slots")
        return Task(task.name, task.max_ticks or rules.max_ticks, inventory)

    @contextmanager
    def _closing_on_faults(self) -> Iterator[None]:
        try:
            yield
        except WorldError:
            self.close()
            raise

    def _show(self, game: Game, report: Report, state: State) -> State:
        held = report.held if report.held in (*survival.TOOLS, "air") else "other"
        state.obs = {"pov": game.frame, "inventory": report.inventory or {}, "equipped": held}
        if report.truth["health"] <= 0:
            state.done, state.reason = True, "died"
        elif state.tick == state.task.max_ticks:
            state.done, state.reason = True, "time limit"
        state.debug, self._state = report.truth, state
        return state


def _land(game: Game) -> Report:
    if not any(game.tick().generated for _ in range(MOST_TICKS_TO_GENERATE)):
        raise WorldError("lost", "Luanti did not generate the map")
    for _ in range(TURNS_TO_LOAD):  # The server sends only the blocks in view.
        game.tick(camera=(0, 45), server_passes=4)
    report = game.tick(commands={"land": True})
    for _ in range(TICKS_TO_LAND):
        report = game.tick(server_passes=2)
    return report
