"""Going underground, and taking what is seen there."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from agentd.models.survival.model import Percept
from agentd.models.survival.names import AHEAD
from agentd.skills.agent import Agent
from agentd.skills.registry import Attempt, Count, Failed, Steps, condition
from agentd.skills.survival import digging, looking
from agentd.skills.survival.chop import PICKUP_TICKS
from agentd.skills.survival.craft import StationMemory
from agentd.skills.survival.digging import TUNNEL_PITCH, hold, look, nearest_axis, tunnel_step
from agentd.skills.survival.looking import model_of, require_trained, see, view_condition
from agentd.skills.survival.sparing import survival_skill
from agentd.worlds.protocol import Positive
from agentd.worlds.survival import EYE_HEIGHT, REACH

Findable: TypeAlias = Literal["iron_ore", "coal", "crafting_table"]

TOO_RISKY, BOLDER_PER_TURN, TURNS_BEFORE_STAIRS = 0.6, 0.05, 12
"""A tunnel that has to turn again and again accepts more risk, and in the end moves up a level."""
FACE_TO_MIDDLE = 0.4
NEAR_ENOUGH = 3.2
"""In blocks of depth: well within reach, so that a glimpse can be struck."""
LEAST_SEEN = 2.0
"""In map pixels, within a 3 x 3 patch."""
LOOKS_AROUND = ((0, 90), (0, 15), (90, 15), (180, 15), (270, 15), (0, -60), (180, -60))
LOOK_BACK = ((90, 10), (180, -25), (90, 10), (0, TUNNEL_PITCH))
"""By quarter turns, which `Head` can check, and back the same way, so that errors cancel."""
MOST_MISTAKES = 3
FALSE_ALARM_PAUSE, LONGEST_PAUSE = 40, 640
"""The ticks for which `sees` is blind after `mine`. They double with each false alarm in one place."""
USUAL_TABLE = (30.0, 2.2)
"""The pitch and distance of a table that the agent has placed on level ground."""


class MineMemory:
    """What the agent remembers of its digging. Forgetting the depth would take it down into the lava."""

    def __init__(self, agent: Agent) -> None:
        self._notes = agent.notes.setdefault("mine", {"depth": 0, "heading": nearest_axis(agent.yaw)})
        self.blind_until = self.turns_here = 0
        self.pause = FALSE_ALARM_PAUSE

    @property
    def depth(self) -> int:
        return int(self._notes["depth"])

    @property
    def heading(self) -> float:
        return float(self._notes["heading"])

    def descend(self, blocks: int) -> None:
        self._notes["depth"] += blocks
        self.move_on()

    def move_on(self) -> None:
        self.turns_here, self.pause = 0, FALSE_ALARM_PAUSE

    def turn_right(self) -> None:
        self._notes["heading"] += 90
        self.turns_here += 1


class Spot(NamedTuple):
    yaw: float
    pitch: float
    distance: float


@survival_skill((*looking.LOOKING, "forward", "back", "left", "right", "attack"))
def dig_down(agent: Agent, depth: Count = 40) -> Steps:
    """Sink a shaft until it is `depth` blocks deep, counting earlier digging. It stops short of water.

    The default ends well above the lava, from any height at which trees grow.
    """
    mine = agent.memory(MineMemory)
    while mine.depth < depth:
        yield from look(agent, pitch=90)
        percept = see(agent)
        agent.explain(**percept.summary, depth=mine.depth)
        if percept.at_crosshair("water") > 0.5:
            raise Failed("water below")
        if not (fallen := (yield from digging.shaft_step(agent))):
            raise Failed("cannot get further down")
        mine.descend(fallen)


@survival_skill((*looking.LOOKING, "forward", "left", "right", "attack"))
def tunnel(agent: Agent, blocks: Positive = 8) -> Steps:
    """Dig a level tunnel this many blocks on, turning away from drops and water."""
    mine = agent.memory(MineMemory)
    yield from digging.check_grid(agent)
    for _ in range(blocks):
        yield from look(agent, mine.heading, TUNNEL_PITCH)
        percept = see(agent)
        agent.explain(**percept.summary, depth=mine.depth)
        risk = max(percept.hazards[name][AHEAD] for name in ("cliff", "water"))
        if mine.turns_here >= TURNS_BEFORE_STAIRS and "jump" in agent.world.actions:
            yield from digging.stair_step(agent, mine.heading)
            mine.descend(-1)
        elif risk <= TOO_RISKY + BOLDER_PER_TURN * max(0, mine.turns_here - 3) and (
            yield from tunnel_step(agent, mine.heading)
        ):
            mine.move_on()
        else:
            mine.turn_right()
    # The roof is out of view while digging. A look back shows it to conditions such as `sees`.
    for turn, pitch in LOOK_BACK:
        yield from look(agent, mine.heading + turn, pitch)
        if turn == 180:
            agent.explain(**see(agent).summary)


@condition()
def deeper_than(agent: Agent, depth: Count) -> bool:
    """The agent has dug at least this many blocks down."""
    return agent.memory(MineMemory).depth >= depth


@view_condition
def sees(agent: Agent, block: Findable = "iron_ore") -> bool:
    """This block is in view and within reach."""
    require_trained(block, model_of(agent).trained_with.masks)
    if agent.tick < agent.memory(MineMemory).blind_until:
        return False
    return _patch(see(agent, max_age=looking.STALE_AFTER), block) is not None


@survival_skill((*looking.MOVING, "inventory"))
def mine(agent: Agent, block: Findable = "iron_ore") -> Steps:
    """Break and collect every such block that can be seen from here: a whole vein, say."""
    require_trained(block, model_of(agent).trained_with.masks)
    held = agent.count(block)
    broken = 0
    while broken < agent.count(block) - held + MOST_MISTAKES and (yield from _take_one(agent, block)):
        broken += 1
    memory = agent.memory(MineMemory)
    memory.blind_until = agent.tick + memory.pause
    if agent.count(block) == held:
        memory.pause = min(2 * memory.pause, LONGEST_PAUSE)
        raise Failed(f"got no {block}")


@survival_skill((*looking.MOVING, "inventory"))
def take_table(agent: Agent) -> Steps:
    """Break the crafting table nearby and pick it up again. It also succeeds if that is already done."""
    stations = agent.memory(StationMemory)
    yield from stations.settle()
    held, heading = agent.count("crafting_table"), agent.yaw
    if pose := stations.poses.get("crafting_table"):
        yield from look(agent, *pose)
        yield from _break_and_fetch(agent, "crafting_table")
    found = agent.count("crafting_table") > held or (yield from _take_one(agent, "crafting_table"))
    if not (pose or found or held) and "crafting_table" in stations.left_standing:
        # An earlier try may have been cut off between breaking the table and reaching its drop.
        yield from _fetch(agent, "crafting_table", Spot(heading, *USUAL_TABLE), held)
    stations.forget("crafting_table")
    if agent.count("crafting_table") == held and (pose or found or not held):
        raise Failed("could not get the table back")


def _take_one(agent: Agent, block: Findable) -> Attempt:
    """Look round for the block. True if one was broken."""
    start = nearest_axis(agent.yaw)
    for turn, pitch in ((agent.yaw - start, agent.pitch), *LOOKS_AROUND):
        yield from look(agent, start + turn, pitch)
        for _ in range(3):
            percept = see(agent)
            if percept.target == block or (percept.at_crosshair(block) > 0.5 and percept.range < REACH):
                yield from _break_and_fetch(agent, block)
                return True
            if not (glimpse := _spot(agent, block)):
                break
            yield from look(agent, glimpse.yaw, glimpse.pitch)
    return False


def _patch(percept: Percept, block: Findable) -> tuple[int, int] | None:
    """The middle of the map's 3 x 3 patch that shows most of the block."""
    mask = percept.mask(block)
    if mask.max() < 0.5:
        return None
    mask = np.where(percept.depth < NEAR_ENOUGH, mask, 0)
    rows = mask[:-2] + mask[1:-1] + mask[2:]
    patches = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
    row, across = divmod(int(patches.argmax()), len(patches))
    return (row + 1, across + 1) if patches[row, across] >= LEAST_SEEN else None


def _spot(agent: Agent, block: Findable) -> Spot | None:
    percept = see(agent)
    if (pixel := _patch(percept, block)) is None:
        return None
    right, up, ahead = (float(axis[pixel] * percept.depth[pixel]) for axis in looking.rays(agent))
    pitch = math.degrees(math.atan2(-up, math.hypot(right, ahead)))
    return Spot(agent.yaw + math.degrees(math.atan2(right, ahead)), pitch, math.hypot(right, up, ahead))


def _break_and_fetch(agent: Agent, block: Findable) -> Steps:
    """Break the block at the crosshair, and go to where it was until its drop is in the inventory."""
    spot, held = Spot(agent.yaw, agent.pitch or 0, see(agent).range), agent.count(block)
    if (yield from digging.strike(agent, digging.LONGEST_BREAK[block])):
        yield from _fetch(agent, block, spot, held)


def _fetch(agent: Agent, block: Findable, spot: Spot, held: int) -> Steps:
    for action in _dig_towards(agent, spot):
        if agent.count(block) > held:
            return
        yield action


def _dig_towards(agent: Agent, spot: Spot) -> Steps:
    yield from hold("", PICKUP_TICKS - 2)
    distance, pitch = spot.distance + FACE_TO_MIDDLE, math.radians(spot.pitch)
    level, height = distance * math.cos(pitch), EYE_HEIGHT - distance * math.sin(pitch)
    axis = nearest_axis(spot.yaw)
    ahead, aside = (level * wave(math.radians(spot.yaw - axis)) for wave in (math.cos, math.sin))
    for yaw, blocks in ((axis, ahead), (axis + math.copysign(90, aside), abs(aside))):
        for _ in range(round(blocks)):
            yield from tunnel_step(agent, yaw)
            yield from hold("", 3)
    for _ in range(min(2, -math.floor(height))):
        yield from digging.shaft_step(agent)
    yield from hold("jump", 8)
