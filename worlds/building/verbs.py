"""The names in building tasks. The rules are in `kernels/rules.py`."""

BASIC_VERBS = ("forward", "left", "right", "place")
"""Every building world has these."""
STEP_VERBS = ("step", "step_right", "step_back", "step_left")
SCAFFOLDING_VERBS = (*STEP_VERBS, "use", "break", "pillar")
"""What the planner needs for overhangs and for clearing blocks."""
FURTHER_VERBS = (*SCAFFOLDING_VERBS, "look", "select")
VERBS = (*BASIC_VERBS, *FURTHER_VERBS)

OBSERVATIONS = ("grid", "palette", "pose", "changes", "inventory")
ACTIONS = ("build", "block", "pitch")
CLAIM_ACTIONS = ("corner", "size", "name")
"""The arguments of `scout` and `claim`, by which a site is found in terrain."""

MAX_PLOT_SIDE = 24
"""Of a site claimed in the survival world."""
DEFAULT_BLOCK = "stone"
DEFAULT_SIZE = (16, 8, 16)
DEFAULT_PLACE_DEPTH = 4
REVISION = 2
"""Of all the simulator's rules. Raise it when the same seed and actions would give another episode."""
