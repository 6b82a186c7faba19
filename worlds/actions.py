"""The one check that an action has only keys that its world knows."""

from collections.abc import Mapping

from agentd.base.errors import suggest
from agentd.worlds.building import verbs
from agentd.worlds.protocol import Action, Capabilities, WorldError


def keys_of(world: Capabilities) -> frozenset[str]:
    """What it declares. A building world need not list the arguments of `build`."""
    return frozenset((*world.actions, *(verbs.ACTIONS if "build" in world.actions else ())))


def check_keys(action: Action, known: frozenset[str]) -> None:
    if not isinstance(action, (dict, Mapping)):
        raise WorldError("bad_request", f"an action is a dict of keys, not {type(action).__name__}")
    if not known.issuperset(action):
        key = next(f"{key!s:.40}" for key in action if key not in known)
        raise WorldError("unsupported", f"no action key '{key}'; {suggest(key, known)}")
