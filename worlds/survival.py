"""MineRL's names and measures. A world has these unless it declares its own. Recipes are not here."""

FRAME_SIZE = 64
FIELD_OF_VIEW = 130.0
EYE_HEIGHT = 1.62
REACH = 4.5
SLOTS, STACK = 36, 64

TOOLS = ("wooden_axe", "wooden_pickaxe", "stone_axe", "stone_pickaxe", "iron_axe", "iron_pickaxe")
MATERIALS = ("log", "planks", "stick", "dirt", "stone", "cobblestone", "coal", "iron_ore", "iron_ingot")
ITEMS = tuple(sorted((*MATERIALS, "crafting_table", "furnace", "torch", *TOOLS)))

KEYS = ("forward", "back", "left", "right", "jump", "sneak", "sprint", "attack")
# Each also takes "none".
COMMANDS = {
    "place": ("dirt", "stone", "cobblestone", "crafting_table", "furnace", "torch"),
    "equip": ("air", *TOOLS),
    "craft": ("torch", "stick", "planks", "crafting_table"),
    "nearbyCraft": ("furnace", *TOOLS),
    "nearbySmelt": ("iron_ingot", "coal"),
}
ACTIONS = (*KEYS, "camera", *COMMANDS)
OBSERVATIONS = ("pov", "inventory", "equipped")
