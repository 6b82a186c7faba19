"""Demonstrations in MineRL's layout: <root>/<environment>/<trajectory>/ with three files."""

ARRAYS = "rendered.npz"
VIDEO = "recording.mp4"
METADATA = "metadata.json"
DATA_VERSION = 4
TICKS_PER_S = 20

ACTION = "action$"
INVENTORY = "observation$inventory$"
MAINHAND = "observation$equipped_items$mainhand$"
MAINHAND_VERSION_3 = "observation$equipped_items.mainhand."
