"""Malmo's mission for a building task."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, tostring

from agentd.worlds.blueprints.fit import OldItem
from agentd.worlds.bridges.settings import Settings

GROUND = 4
"""The game's height for the site's y = 0."""
GRID = "site"
# Bedrock and three layers of stone. Grass would spread to dirt on the site.
FLAT_WORLD = "3;7,3*1;1;"
# An allow-list cannot name setPitch: the schema has a capital in it, and the mod looks for lower case.
DENIED = ("tp", "tpx", "tpy", "tpz")


def mission_xml(
    size: tuple[int, int, int],
    kit: Sequence[OldItem],
    standing: Iterable[tuple[int, int, int, OldItem]],
    start_height: int,
    settings: Settings,
) -> str:
    """`kit` fills the inventory slots in order, and `standing` is on the site at the start."""
    width, height, length = size
    blocks = [_tag("DrawBlock", x=x, y=GROUND + y, z=z, **item.attributes) for x, y, z, item in standing]
    discard = "true" if settings.discard_worlds else "false"
    server = _tag(
        "ServerSection",
        _tag(
            "ServerInitialConditions",
            _tag("Time", _text("StartTime", 6000), _text("AllowPassageOfTime", "false")),
            _text("Weather", "clear"),
        ),
        _tag(
            "ServerHandlers",
            _tag(
                "FlatWorldGenerator", generatorString=FLAT_WORLD, forceReset="true", destroyAfterUse=discard
            ),
            *([_tag("DrawingDecorator", *blocks)] if blocks else []),
            _tag("ServerQuitWhenAnyAgentFinishes"),
        ),
    )
    items = [
        _tag("InventoryItem", slot=slot, quantity=64, **item.attributes) for slot, item in enumerate(kit)
    ]
    corners = _tag("min", x=0, y=GROUND, z=0), _tag("max", x=width - 1, y=GROUND + height - 1, z=length - 1)
    agent = _tag(
        "AgentSection",
        _text("Name", "agentd"),
        _tag(
            "AgentStart",
            _tag("Placement", x=0.5, y=GROUND + start_height, z=0.5, yaw=0, pitch=0),
            _tag("Inventory", *items),
        ),
        _tag(
            "AgentHandlers",
            _tag("ObservationFromFullStats"),
            _tag("ObservationFromGrid", _tag("Grid", *corners, name=GRID, absoluteCoords="true")),
            _tag("VideoProducer", _text("Width", 320), _text("Height", 240), want_depth="false"),
            _tag("DiscreteMovementCommands", autoFall="true"),
            _tag(
                "AbsoluteMovementCommands",
                _tag("ModifierList", *(_text("command", verb) for verb in DENIED), type="deny-list"),
            ),
            _tag("InventoryCommands"),
        ),
        # No falls, no hunger and no end to a stack, as in the simulator. The bridge counts the materials.
        mode="Creative",
    )
    mission = _tag(
        "Mission",
        _tag("About", _text("Summary", "agentd builds a blueprint")),
        _tag("ModSettings", _text("MsPerTick", settings.ms_per_tick)),
        server,
        agent,
        xmlns="http://ProjectMalmo.microsoft.com",
    )
    return tostring(mission, encoding="unicode")


def _tag(name: str, /, *children: Element, **attributes: object) -> Element:
    element = Element(name, {key: str(value) for key, value in attributes.items()})
    element.extend(children)
    return element


def _text(name: str, text: object) -> Element:
    element = Element(name)
    element.text = str(text)
    return element
