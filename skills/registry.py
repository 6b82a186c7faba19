"""How a function becomes a node that trees can name.

The function takes the `Agent`. Its other parameters are the node's: their annotations are checked when
a tree loads, and its docstring is the node's help.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Literal, NewType, TypeAlias, TypeVar

from agentd.worlds.protocol import Action

F = TypeVar("F", bound=Callable[..., Any])

Steps: TypeAlias = Generator[Action, None, None]

Item = NewType("Item", str)
"""A parameter that must name one of MineRL's items."""


class Failed(Exception):
    """Raised by a skill or a condition to fail its node with a reason."""


@dataclass(frozen=True)
class Leaf:
    name: str
    kind: Literal["skill", "condition"]
    function: Callable[..., Any]
    needs: tuple[str, ...]
    """The observation and action keys that the world must have."""
    models: tuple[str, ...]
    """The models that are loaded before the tree starts."""


LEAVES: dict[str, Leaf] = {}


def skill(*, needs: tuple[str, ...] = (), models: tuple[str, ...] = ()) -> Callable[[F], F]:
    """Register a generator that yields one action a tick, returns to succeed and raises `Failed` to fail.

    It starts afresh each time its node does. When it is preempted, it is closed at its `yield`.
    """
    return _registrar("skill", needs, models)


def condition(*, needs: tuple[str, ...] = (), models: tuple[str, ...] = ()) -> Callable[[F], F]:
    """Register a function that answers at once: true, false, or `Failed` to say why not."""
    return _registrar("condition", needs, models)


def _registrar(
    kind: Literal["skill", "condition"], needs: tuple[str, ...], models: tuple[str, ...]
) -> Callable[[F], F]:
    def register(function: F) -> F:
        LEAVES[function.__name__] = Leaf(function.__name__, kind, function, needs, models)
        return function

    return register
