"""A building world on top of malmoenv. It runs in the bridge environment.

The simulator's rules say what a verb should do. The bridge sends the commands, waits until the game
shows that effect, and then reports what the game shows.
"""

import math
from contextlib import suppress
from copy import copy

import malmoenv
import msgspec
import numpy as np
import structlog

from agentd.worlds.blueprints.blueprint import AIR
from agentd.worlds.blueprints.fit import OldItem, fit_to_malmo, old_item, shown_name
from agentd.worlds.bridges.bridge import Bridge
from agentd.worlds.bridges.malmo_player import Player
from agentd.worlds.bridges.mission import GROUND, mission_xml
from agentd.worlds.bridges.settings import GAME_PORT, Settings
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.verbs import DEFAULT_BLOCK, DEFAULT_SIZE
from agentd.worlds.building.world import BuildingWorld, SiteState
from agentd.worlds.protocol import Action, Capabilities, State, Task, WorldError
from agentd.worlds.survival import EYE_HEIGHT, SLOTS

# Any deeper, and the player's own floor hides the face or it is out of reach.
PLACE_DEPTH = 2
EFFECT_TIMEOUT_S = 5.0
MAX_IGNORED = 3
# The game's server writes the whole grid as JSON twice a tick, and requests pile up if it falls behind.
MAX_CELLS = 2**16
MAX_HEIGHT = 256 - GROUND - 2
SPARE_MATERIALS = (
    "dirt",
    "cobblestone",
    "oak_planks",
    "oak_log",
    "glass",
    "bricks",
    "stone_bricks",
    "sandstone",
)

MOVES = {
    "left": "turn -1",
    "right": "turn 1",
    "forward": "move 1",
    "step": "move 1",
    "step_back": "move -1",
    "step_left": "strafe -1",
    "step_right": "strafe 1",
}

log = structlog.get_logger()


class MalmoWorld(Bridge):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        malmoenv.comms.retry_count = 1  # The bridge retries, on a new connection.
        self._port = settings.port or GAME_PORT
        self._patience_s = min(EFFECT_TIMEOUT_S, settings.step_timeout_s / 2)
        self._model = BuildingWorld(PLACE_DEPTH)
        self._player: Player | None = None
        self._task = Task("build")
        self._kit: list[OldItem] = []
        self._block, self._pitch = DEFAULT_BLOCK, 0
        self._names_compared: list[str] | None = None

    def hello(self) -> Capabilities:
        return msgspec.structs.replace(
            self._model.hello(),
            name="malmo",
            blocks="malmo",
            revision=None,  # The game's rules are not the simulator's.
            reset_timeout_s=self.longest_reset_s,
            step_timeout_s=self.settings.step_timeout_s + 5,
        )

    def reset(self, seed: int, task: Task) -> State:
        size = task.size or DEFAULT_SIZE
        if math.prod(size) > MAX_CELLS or size[1] > MAX_HEIGHT:
            limits = f"{MAX_CELLS:,} cells and {MAX_HEIGHT} layers"
            raise WorldError(
                "unsupported", "the site of {} x {} x {} is past Malmo's {}".format(*size, limits)
            )
        kit, model = _kit(task), BuildingWorld(PLACE_DEPTH)
        options = {key: value for key, value in task.options.items() if key != "materials"}
        applied = model.reset(seed, msgspec.structs.replace(task, options=options)).task
        site = model.site
        cells = np.argwhere(site.grid).tolist()
        standing = [(x, y, z, _placeable(site.palette.names[site.grid[x, y, z]])) for x, y, z in cells]
        mission = mission_xml(size, kit, standing, site.pose[1], self.settings)
        player = self.start_episode(lambda: self._begin(Player(size, kit, self._patience_s), mission))
        self._model, self._kit = model, kit
        self._task = msgspec.structs.replace(applied, options=task.options | applied.options)
        self._block, self._pitch = DEFAULT_BLOCK, 0
        self._follow_game(player)
        site.changes.clear()
        return self.observe()

    def observe(self) -> State:
        return msgspec.structs.replace(self._model.observe(), task=self._task)

    def step(self, action: Action) -> State:
        site, player = self._model.site, self._player
        if player is None:
            raise WorldError("lost", "no episode is under way")
        for command, times in player.ignored.items():
            if times >= MAX_IGNORED:
                # Not `lost`, which would have the daemon leave this build for a new world.
                del player.ignored[command]
                fault = f"`{command}` had no effect {times} times running in {self.settings.game}"
                raise WorldError("unsupported", f"{fault}; see the game's window and its log")
        if isinstance(block := action.get("block"), str):
            if (item := _placeable(block)) not in self._kit:
                raise WorldError("unsupported", f"{block} is not among the task's `options.materials`")
            action = {**action, "block": item.modern_name}  # Without the states that it cannot be given.
        if _is_obstructed(action.get("build"), site):
            action = {**action, "build": None}
        pose, grid, stock = site.pose, site.grid.copy(), copy(site.stock)
        state = self._model.step(action)
        self._block = block or self._block
        self._pitch = self._pitch if action.get("pitch") is None else round(action["pitch"])
        changes = state.obs["changes"]
        with self.stepping():
            if not self._perform(player, action.get("build"), pose, changes[0] if changes else None):
                log.warning("the game did not show an action's effect", action=str(action), tick=state.tick)
                site.grid, site.stock, changes, self._names_compared = grid, stock, [], None
            self._follow_game(player)
        obs = site.view(whole=False)
        obs["changes"][:0] = changes
        if site.stock is not None:
            obs["inventory"] = {item: count for item, count in site.stock.items() if count}
        return msgspec.structs.replace(state, task=self._task, obs=obs)

    def disconnect(self) -> None:
        player, self._player = self._player, None
        if player and player.env.client_socket:
            with suppress(OSError):
                player.env.client_socket.close()

    def ask_game_to_exit(self) -> None:
        if self._player:
            self._player.env.exit()

    def _begin(self, player: Player, mission: str) -> Player:
        self.disconnect()
        self._player = player
        player.env._init_mission = self.offering(player.env._init_mission)
        player.start(mission, self.settings.host, self._port)
        return player

    def _perform(
        self, player: Player, verb: str | None, before: rules.Pose, change: tuple[int, int, int, str] | None
    ) -> bool:
        """False if the game does not come to show what the rules expect."""
        after = self._model.site.pose
        if change:
            x, y, z, name = change
            pitch = {"place": _pitch_onto(before[1] - y), "pillar": 90}.get(verb or "", self._pitch)
            if not (player.look(pitch) if name == AIR else player.hold(_placeable(name), pitch)):
                return False
            command = {"break": "attack 1", "pillar": "jumpuse 1"}.get(verb or "", "use 1")
            shown = _bare(name), f"lit_{_bare(name)}"  # A lamp beside redstone lights at once.
            return player.do(command, lambda: player.name_at(x, y, z) in shown and player.pose == after)
        if verb and after != before:
            command = "jumpmove 1" if after[1] > before[1] else MOVES[verb]
            return player.do(command, lambda: player.pose == after)
        player.send()
        if verb == "select":
            return player.hold(_placeable(self._block), self._pitch)
        return verb != "look" or player.look(self._pitch)

    def _follow_game(self, player: Player) -> None:
        """Take over whatever the rules did not foresee: another player's blocks, fallen sand, a push."""
        site = self._model.site
        if player.names is not self._names_compared:
            self._names_compared = player.names
            expected = np.array([_bare(name) for name in site.palette.names], object)[site.grid]
            for x, y, z in player.differing_cells(expected):
                site.set_block(x, y, z, shown_name(player.name_at(x, y, z)))
        site.pose = player.pose or site.pose


def _kit(task: Task) -> list[OldItem]:
    """One slot for each material. A mission's inventory is fixed when it starts."""
    try:
        named = msgspec.convert(task.options.get("materials", []), list[str])
    except msgspec.ValidationError as error:
        raise WorldError("bad_request", f"`options.materials` must list block names: {error}") from error
    stocked = [name for name in task.inventory or () if fit_to_malmo(name).place]
    needed = dict.fromkeys(map(_placeable, (DEFAULT_BLOCK, *(named or stocked))))
    if len(needed) > SLOTS:
        raise WorldError(
            "unsupported",
            f"{len(needed)} materials, stone among them, do not fit into {SLOTS} inventory slots; "
            "use `substitute` or `skip`",
        )
    return list(needed | dict.fromkeys(map(_placeable, SPARE_MATERIALS)))[:SLOTS]


def _placeable(name: str) -> OldItem:
    fit, item = fit_to_malmo(name), old_item(name)
    if item is None or fit.place is None or name == AIR:
        raise WorldError("unsupported", f"Malmo cannot place {name}: {fit.why}")
    return item


def _bare(name: str) -> str:
    item = old_item(name)
    return item.block.name if item else name


def _pitch_onto(drop: int) -> int:
    """Aims at the far part of the top face that is one cell ahead and `drop` below the feet."""
    return round(math.degrees(math.atan2(EYE_HEIGHT + drop, 1.3)))


def _is_obstructed(verb: object, site: SiteState) -> bool:
    """Collabuilder's two verbs take no notice of overhangs, and a real player has to."""
    x, y, z, _ = site.pose
    if verb == "forward":
        return rules.moved(site.grid, site.pose, rules.FORWARD)[1] > y and rules.solid(site.grid, x, y + 2, z)
    if verb == "place":
        cell = rules.dropped(site.grid, site.pose, PLACE_DEPTH)
        return cell != rules.NOWHERE and cell != rules.aimed(
            site.grid, site.pose, _pitch_onto(y - cell[1]), rules.USE
        )
    return False
