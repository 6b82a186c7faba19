"""Between the protocol's actions and observations, and those of a MineRL task."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agentd.base.errors import suggest
from agentd.worlds.protocol import Action, Observation, WorldError
from agentd.worlds.survival import ACTIONS, ITEMS, SLOTS, STACK, TOOLS


def full_action(action: Action, spec: Any) -> dict[str, Any]:
    """Every key of the task, since the game keeps an omitted key pressed."""
    spaces = spec.action_space.spaces
    keys = dict(spec.action_space.no_op())
    for key, value in action.items():
        if key in spaces:
            keys[key] = _value(key, value, spaces[key])
        elif key not in ACTIONS or str(value) not in ("none", "0", "False"):
            raise WorldError("unsupported", f"{spec.name} has no action {key!r}")
    return keys


def _value(key: str, value: Any, space: Any) -> Any:
    if hasattr(space, "values"):
        choices = list(map(str, space.values))
        # A command may be given by its place in the alphabet, but only its name is safe to send.
        name = choices[value] if isinstance(value, int) and 0 <= value < len(choices) else str(value)
        if name not in choices:
            raise WorldError("unsupported", f"cannot {key} {name!r:.40}; {suggest(name, choices)}")
        return name
    try:
        numbers = np.array(value, np.float32).reshape(space.shape)
    except (TypeError, ValueError) as error:
        raise WorldError("bad_request", f"{key} cannot be {value!r:.40}") from error
    if hasattr(space, "n") and numbers in range(space.n):
        return int(numbers)  # The game ignores the word True.
    if hasattr(space, "low") and np.all((space.low <= numbers) & (numbers <= space.high)):
        return numbers
    raise WorldError("bad_request", f"{key} cannot be {value!r:.40}")


def observation(obs: Mapping[str, Any], derived_inventory: Mapping[str, int] | None) -> Observation:
    """Keys of a user's own task pass through. `derived_inventory` stands in for Treechop's missing one."""
    seen = {**obs, "pov": np.ascontiguousarray(obs["pov"])}
    if derived_inventory is not None:
        seen["inventory"] = derived_inventory
        seen["equipped"] = "iron_axe" if derived_inventory["iron_axe"] else "air"
    if "inventory" in seen:
        seen["inventory"] = {item: int(count) for item, count in seen["inventory"].items() if count}
    if held := seen.pop("equipped_items", {}).get("mainhand"):
        seen["equipped"] = str(held["type"])
    return seen


def starting_stacks(usual: list[dict[str, Any]], inventory: Mapping[str, int]) -> list[dict[str, Any]]:
    """The `usual` slots with `inventory` laid over them. Their order is kept, since the first is the hand."""
    slots = [stack for stack in usual if stack["type"] not in inventory]
    for item, count in inventory.items():
        if item not in ITEMS:
            raise WorldError("bad_request", f"there is no item {item!r}; {suggest(item, ITEMS)}")
        most = 1 if item in TOOLS else STACK
        if len(slots) + count / most > SLOTS:
            raise WorldError("bad_request", f"the inventory does not fit into {SLOTS} slots")
        slots += [{"type": item, "quantity": min(most, left)} for left in range(count, 0, -most)]
    order = [stack["type"] for stack in usual] + list(inventory)
    return sorted(slots, key=lambda stack: order.index(stack["type"]))
