"""What the perception head says about a frame, and where each answer is in its outputs."""

MAP_SIZE = 32
MASKS = ("trunk", "leaves", "water", "iron_ore", "coal", "crafting_table")
"""Per-pixel classes. One more map, the last, holds log(1 + depth)."""

TARGETS = ("nothing", "log", "leaves", "soil", "rock", "iron_ore", "coal", "crafting_table", "other")
"""What the crosshair can be on."""
FARTHEST_TARGET = 6.0

FLAGS = ("swimming", "submerged", "underground", "crafting_table", "furnace")
STATIONS = FLAGS[-2:]
"""The flags which say that a station is near and in view."""

BEARINGS = (-60.0, -40.0, -20.0, 0.0, 20.0, 40.0, 60.0)
HAZARDS = ("wall", "cliff", "water", "step")
"""What a walk of a few blocks along each bearing would meet."""

RANGE_AT = len(TARGETS)
FLAGS_AT = RANGE_AT + 1
HAZARDS_AT = FLAGS_AT + len(FLAGS)
SCENE_SIZE = HAZARDS_AT + len(HAZARDS) * len(BEARINGS)
