"""The leaves that need no model: inventory and blackboard tests, raw actions, waiting."""

from copy import deepcopy
from itertools import count, repeat
from typing import Any, Literal

from agentd.skills.agent import Agent
from agentd.skills.registry import Count, Failed, Item, RawAction, Steps, condition, skill
from agentd.worlds.protocol import Action, Positive
from agentd.worlds.survival import KEYS


@condition(needs=("inventory",))
def has(agent: Agent, items: Item | dict[Item, Count]) -> bool:
    """The inventory holds at least these items: `has: {log: 3}`, or `has: log` for one."""
    for item, wanted in items.items() if isinstance(items, dict) else [(items, 1)]:
        if agent.count(item) < wanted:
            raise Failed(f"only {agent.count(item)} of {wanted} {item}")
    return True


@condition(needs=("equipped",))
def holding(agent: Agent, item: Item) -> bool:
    """This item is in the agent's hand."""
    if agent.equipped != item:
        raise Failed(f"{agent.equipped}, not {item}")
    return True


@condition()
def blackboard(
    agent: Agent, key: str, equals: Any = None, at_least: float | None = None, at_most: float | None = None
) -> bool:
    """A blackboard value passes these tests. With no test, it is set and is not false, zero or empty."""
    if key not in agent.blackboard:
        raise Failed(f"{key} is not set")
    value = agent.blackboard[key]
    is_number = isinstance(value, int | float)
    tests = [
        *([value == equals] if equals is not None else []),
        *([is_number and value >= at_least] if at_least is not None else []),
        *([is_number and value <= at_most] if at_most is not None else []),
    ]
    if not all(tests or [value]):
        raise Failed(f"{key} is {value!r:.60}")
    return True


@skill(acts=False, name="set")
def set_values(agent: Agent, values: dict[str, Any]) -> None:
    """Write to the blackboard, in no time: `set: {mode: explore}`."""
    agent.blackboard.update(deepcopy(values))


@skill(acts=False)
def wait(agent: Agent, ticks: Count | Literal["forever"] = 1) -> Steps:
    """Do nothing for this many ticks."""
    yield from _held({}, ticks)


def _action(keys: RawAction) -> Action:
    given: Action = dict(keys)
    other = given.pop("other", {})
    pressed = {key: int(value) for key, value in given.items() if key in KEYS}
    turn = {"camera": [*map(float, given["camera"])]} if "camera" in given else {}
    return given | pressed | turn | dict(other)


@skill(needs=lambda keys, ticks: _action(keys).keys() - {"block"})
def act(agent: Agent, keys: RawAction, ticks: Count | Literal["forever"] = 1) -> Steps:
    """Hold a raw action: `act: {forward: 1, camera: [0, 5], ticks: 20}`. It takes every key of the world."""
    yield from _held(_action(keys), ticks)


def _held(action: Action, ticks: int | Literal["forever"]) -> Steps:
    yield from repeat(action) if ticks == "forever" else repeat(action, ticks)


@skill(needs=("camera",))
def random_actions(agent: Agent, ticks: Count | Literal["forever"] = "forever", hold: Positive = 4) -> Steps:
    """Press keys, turn and try commands at random, each choice for `hold` ticks: a baseline."""
    keys = [key for key in KEYS if key in agent.world.actions]
    commands = {name: ("none", *values) for name, values in agent.world.commands.items()}
    random = agent.random
    held: Action = {}
    for tick in count() if ticks == "forever" else range(ticks):
        if tick % hold:
            yield held
            continue
        held = dict(zip(keys, random.integers(2, size=len(keys)).tolist(), strict=True))
        held["camera"] = random.uniform(-5, 5, size=2).round(2).tolist()
        yield held | {name: values[random.integers(len(values))] for name, values in commands.items()}


@condition()
def succeed(agent: Agent) -> bool:
    """Succeed at once."""
    return True


@skill(acts=False)
def fail(agent: Agent, reason: str = "the tree gave up") -> None:
    """Fail at once, with this reason."""
    raise Failed(reason)
