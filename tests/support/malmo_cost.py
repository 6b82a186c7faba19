"""What a site's size costs the Malmo bridge, against the stand-in: `python -m support.malmo_cost`.

The time is the CPU time of the bridge's process, malmoenv included. It says nothing of the game's own.
"""

import psutil

from agentd.worlds.protocol import Task
from support.bridges import bridge, bridge_interpreter, connected
from support.minecraft.server import Game

SIZES = (16, 8, 16), (64, 16, 64)
FILLINGS = "air", "stained_hardened_clay"
TICKS = 2000


def cost(game, world, process, size, filling, is_changing):
    """The bridge's milliseconds for each observation, with the upper half of the site filled."""
    width, height, length = size
    world.reset(0, Task("build", size=size))
    for cell in range(width * length * height // 2):
        rest, x = divmod(cell, width)
        y, z = divmod(rest, length)
        game.mission.put((x, 4 + height // 2 + y, z), None if filling == "air" else (filling, None))
    for _ in range(20):
        world.step({})
    before = sum(process.cpu_times()[:2])
    for tick in range(TICKS):
        if is_changing:
            game.mission.put((width - 1, 4, length - 1), (("stone", "dirt", "glass", "wool")[tick % 4], None))
        world.step({})
    return 1000 * (sum(process.cpu_times()[:2]) - before) / TICKS


def main():
    bridge_interpreter()
    with Game() as game, bridge("malmo", "--port", game.port) as endpoint, connected(endpoint) as world:
        [process] = psutil.Process().children()
        for size in SIZES:
            for filling in FILLINGS:
                still, changing = (cost(game, world, process, size, filling, each) for each in (False, True))
                print(f"{size}, upper half {filling}: {still:.2f} ms unchanged, {changing:.2f} ms changing")


if __name__ == "__main__":
    main()
