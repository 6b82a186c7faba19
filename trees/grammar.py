"""The words of a tree file that are not leaves."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agentd.trees.parameters import Parameter
from agentd.worlds.protocol import Positive

Times = Positive | Literal["forever"]


@dataclass(frozen=True)
class Control:
    help: str
    parameters: dict[str, Parameter] = field(default_factory=dict)
    children: int | None = None
    """How many it has, if that is fixed. With two, the first is a condition."""


_MEMORY = {"memory": Parameter(bool, True)}

COMPOSITES = {
    "sequence": Control("Run the children in order, and fail with the first that fails.", _MEMORY),
    "selector": Control("Try the children in order, and succeed with the first that succeeds.", _MEMORY),
    "parallel": Control(
        "Tick all the children, of which one may act, and fail if any fails.",
        _MEMORY | {"succeed_on": Parameter(Literal["all", "one"], "all")},
    ),
    "invert": Control("Succeed if the child fails, and fail if it succeeds.", children=1),
}

# Keys beside a node's type. They wrap it in this order, the first innermost.
MODIFIERS = {
    "repeat": Control("Run the node this many times; a failure ends it.", {"times": Parameter(Times)}, 1),
    "until": Control("Repeat the node, and succeed on the tick that the condition holds.", children=2),
    "while": Control("Fail on the tick that the condition stops holding.", children=2),
    "timeout": Control("Fail if the node needs more ticks than this.", {"ticks": Parameter(Positive)}, 1),
    "retry": Control("Give the node this many attempts in all.", {"attempts": Parameter(Times)}, 1),
    "if": Control("Start the node only if the condition holds, and fail otherwise.", children=2),
    "optional": Control("Succeed even if the node fails.", children=1),
}

CONTROLS = COMPOSITES | MODIFIERS

# These are replaced by other nodes as the file loads.
MACROS = {
    "subtree": Control("Run the tree in another file.", {"with": Parameter(dict[str, Any], {})}),
    "switch": Control(
        "Stand for the case that a parameter names, chosen as the tree loads.",
        {"cases": Parameter(dict[str, Any])},
    ),
}

RESERVED = {"name", *CONTROLS, *MACROS} | {
    key for control in (COMPOSITES | MACROS).values() for key in control.parameters
}
