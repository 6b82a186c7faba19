"""Keeps wooden tools out of the furnace.

The game burns the first fuel in slot order, which the agent cannot see. It has two levers: `equip` swaps
the hand, which is the first slot, with a tool or with the first empty slot; and a new kind of item lands
in an empty hand.
"""

from collections.abc import Mapping

from agentd.skills.agent import Agent
from agentd.skills.registry import Steps

WOODEN_TOOLS = ("wooden_axe", "wooden_pickaxe")
KINDLING = ("planks", "stick")
"""Fuels that can be made on the spot, the thriftiest first."""
PROPER_FUELS = ("coal", *KINDLING)


class Stoker:
    """Looks after the fuel for one run of `craft`."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._can_equip = "equip" in agent.world.actions and "equipped" in agent.obs
        self._first_held = agent.equipped
        self._has_swapped = False
        self._needs_kindling = False
        self._in_hand: str | None = None

    def stow_tools(self) -> Steps:
        """Move wooden tools to the first empty slot, which is behind the fuel unless an item ran out."""
        agent = self._agent
        tools = [tool for tool in WOODEN_TOOLS for _ in range(agent.count(tool))]
        if not tools or not self._can_equip:
            return
        self._needs_kindling = len(tools) > 1 or agent.equipped == "air" or not agent.count("coal")
        # Something must take the tool's place, or that would be the first empty slot. So only one can go.
        if agent.equipped != "air":
            if agent.equipped not in tools:
                yield {"equip": tools[0]}
            yield from self.empty_hand()

    def kindling(self) -> list[str]:
        """What to make now, any one of them, so that it lands in the hand and burns first."""
        if not self._needs_kindling or (self._in_hand and self._agent.count(self._in_hand)):
            return []
        return [item for item in KINDLING if not self._agent.count(item)]

    def empty_hand(self, to_hold: str | None = None) -> Steps:
        self._has_swapped, self._in_hand = True, to_hold
        yield {"equip": "air"}

    def lend_tool(self) -> Steps:
        """Take the first tool in hand again, to dig with."""
        if tool := self.tool_to_take_back:
            self._has_swapped, self._in_hand = False, None
            yield {"equip": tool}

    def put_tool_away(self) -> Steps:
        """After `lend_tool`, a wooden one must not stay in the hand."""
        if self._can_equip and self._first_held in WOODEN_TOOLS and not self._has_swapped:
            self._needs_kindling = True
            yield from self.empty_hand()

    def note(self, burned: Mapping[str, int]) -> None:
        """Put what burned in the log and the result."""
        if burned:
            self._agent.explain(burned=dict(burned))
            so_far = self._agent.results.setdefault("burned", {})
            so_far |= {item: so_far.get(item, 0) + count for item, count in burned.items()}
            self._needs_kindling |= self._can_equip and any(item not in PROPER_FUELS for item in burned)

    @property
    def tool_to_take_back(self) -> str | None:
        return self._first_held if self._has_swapped and self._agent.count(self._first_held) else None
