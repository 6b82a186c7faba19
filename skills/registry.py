"""How a function becomes a node that trees can name.

The function takes the `Agent`. Its other parameters are the node's: their annotations are checked when
a tree loads, and its docstring is the node's help.
"""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NewType, TypeAlias, TypedDict, TypeVar

import msgspec

from agentd.base.errors import InputError
from agentd.base.lookup import Registry
from agentd.base.typecheck import Vocabulary
from agentd.worlds import survival
from agentd.worlds.building.verbs import BASIC_VERBS
from agentd.worlds.protocol import Action, Capabilities, Task

F = TypeVar("F", bound=Callable[..., Any])

Steps: TypeAlias = Generator[Action, None, None]
Attempt: TypeAlias = Generator[Action, None, bool]
"""Steps that end by saying whether they worked."""
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]
Names: TypeAlias = tuple[str, ...] | Callable[..., Iterable[str]]
"""Fixed names, or a function of the node's parameters that gives them."""

# A parameter of one of these types is checked against what the world declares.
Item = NewType("Item", str)
Tool = NewType("Tool", str)
"""A choice of the `equip` command."""
RawAction = NewType("RawAction", dict[str, Any])


def vocabulary_of(world: Capabilities) -> Vocabulary:
    """What those types stand for in one task of a world."""
    items, commands = world.item_names, survival.COMMANDS | world.commands
    if "build" in world.actions:
        commands.setdefault("build", (*BASIC_VERBS, *world.build_verbs))
    choices = tuple((command, ("none", *names)) for command, names in commands.items())
    return _vocabulary(None if items is None else tuple(items), tuple(world.actions), choices)


@cache
def _vocabulary(
    items: tuple[str, ...] | None, actions: tuple[str, ...], commands: tuple[tuple[str, tuple[str, ...]], ...]
) -> Vocabulary:
    # The protocol's keys are always words, so that one which this task lacks is refused as that.
    keys: dict[str, Any] = dict.fromkeys(actions, Any) | dict.fromkeys(survival.KEYS, bool | Literal[0, 1])
    keys |= {"camera": tuple[float, float], "build": str, "block": str, "other": dict[str, Any]}
    keys |= {command: Literal[choices] for command, choices in commands}
    types = {Tool: Literal[dict(commands)["equip"][1:]], RawAction: TypedDict("Keys", keys, total=False)}  # type: ignore[operator]
    types |= {} if items is None else {Item: Literal[items]}
    return Vocabulary(types, frozenset(keys).difference(actions))


class Failed(Exception):
    """Raised by a skill or a condition to fail its node with a reason."""


@dataclass(frozen=True)
class FromFile:
    """Marks a parameter that a tree gives as a file name: `Annotated[Thing, FromFile(read, restore)]`.

    The file is read when the tree loads and travels inside it. Nodes that name one file share one object.
    """

    read: Callable[[Path], Any]
    """From the path to plain data. Raises `InputError`."""
    restore: Callable[[Any], Any]
    """From that data, which may have come over a socket, to the argument. Raises `InputError`."""


@dataclass(frozen=True, eq=False)
class Leaf:
    name: str
    kind: Literal["skill", "condition"]
    function: Callable[..., Any]
    needs: Names
    """The observation and action keys that the world must have."""
    models: Names
    """The models that are loaded before the tree starts."""
    prepare: Callable[..., Task] | None
    """`prepare(world, task, **parameters)` gives the task to ask for, or refuses with an `InputError`."""
    acts: bool


LEAVES = Registry[Leaf]("node")


def skill(
    *,
    needs: Names = (),
    models: Names = (),
    prepare: Callable[..., Task] | None = None,
    acts: bool = True,
    name: str | None = None,
) -> Callable[[F], F]:
    """Register a generator that yields one action a tick, returns to succeed and raises `Failed` to fail.

    It starts afresh each time its node does. When it is preempted, it is closed at its `yield`, before the
    skill that preempts it starts. A plain function is a skill that takes no time.
    With `acts=False` what it yields is ignored, so it may run beside another skill.
    """
    return lambda function: _register(
        Leaf(name or function.__name__, "skill", function, needs, models, prepare, acts), function
    )


def condition(
    *,
    needs: Names = (),
    models: Names = (),
    prepare: Callable[..., Task] | None = None,
    name: str | None = None,
) -> Callable[[F], F]:
    """Register a function that answers at once: true, false, or `Failed` to say why not."""
    return lambda function: _register(
        Leaf(name or function.__name__, "condition", function, needs, models, prepare, acts=False), function
    )


def _register(leaf: Leaf, function: F) -> F:
    earlier = LEAVES.get(leaf.name)
    if earlier and earlier.function.__module__ != function.__module__:
        raise InputError(f"{earlier.function.__module__} already has a node {leaf.name!r}; pick another name")
    LEAVES.added[leaf.name] = leaf
    return function
