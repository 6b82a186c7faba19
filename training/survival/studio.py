"""Poses a player in simulated worlds, under changing looks, and labels what they see."""

import numpy as np

from agentd.training.survival.examples import NO_MOVE, Examples
from agentd.training.survival.kernels.labels import label_maps, label_scene
from agentd.training.survival.kernels.teacher import MOVE_TABLE, moves_to_log
from agentd.worlds.sim.blocks import WATER
from agentd.worlds.sim.body import collides, new_body
from agentd.worlds.sim.camera import Camera
from agentd.worlds.sim.drops import Drops
from agentd.worlds.sim.grid import Cell
from agentd.worlds.sim.look import named_look, random_look
from agentd.worlds.sim.terrain import Terrain
from agentd.worlds.survival import EYE_HEIGHT, FIELD_OF_VIEW

TRAINING_SEEDS = 800_000
LOOKS = 48
USUAL_LOOK_SHARE, USUAL_VIEW_SHARE = 0.35, 0.7


class Studio:
    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.terrain = Terrain()
        self.camera = Camera(named_look("default"))
        self._looks = [random_look(random) for _ in range(LOOKS // 4)]

    def new_world(self, *, forest: bool) -> None:
        seed, relief = self.random.integers(TRAINING_SEEDS), self.random.choice([1, 1, 1.8, 2.8])
        self.terrain.generate(np.random.default_rng(seed), forest=forest, relief=relief)
        self._looks = [*self._looks[-LOOKS:], *(random_look(self.random) for _ in range(3))]

    def stand(self, cell: Cell, yaw: float, pitch: float) -> bool:
        """Begin a scene somewhere in `cell`. False if there is no room."""
        random = self.random
        self.bodies = new_body(cell)
        self.body, self.drops = self.bodies[0], Drops()
        self.face(yaw, pitch)
        usual_look = random.random() < USUAL_LOOK_SHARE
        self.camera.look = (
            named_look("default") if usual_look else self._looks[random.integers(len(self._looks))]
        )
        self.camera.field_of_view = (
            FIELD_OF_VIEW if random.random() < USUAL_VIEW_SHARE else random.uniform(100, 142)
        )
        spread = 0.5 if random.random() < 0.6 else 0.2
        for reach in (spread, 0.2):
            x, z = np.add(cell[::2], 0.5) + random.uniform(-reach, reach, 2)
            if not collides(self.terrain.grid, x, cell[1], z):
                self.body["x"], self.body["z"] = x, z
                return True
        return False

    def face(self, yaw: float, pitch: float) -> None:
        self.body["yaw"], self.body["pitch"] = yaw, min(90, max(-90, pitch))

    def shoot(self, examples: Examples, led_by: int = NO_MOVE) -> np.void:
        terrain, camera, body = self.terrain, self.camera, self.body
        x, z = int(body["x"] // 1), int(body["z"] // 1)
        body["swimming"] = terrain[x, int(body["y"] + 0.05), z] == WATER
        body["submerged"] = terrain[x, int(body["y"] + EYE_HEIGHT), z] == WATER
        row = examples.add(led_by)
        row["frame"] = camera.draw(terrain, self.bodies, self.drops.rows)
        row["level"] = -30 < body["pitch"] < 55
        sight = camera.seen, camera.depth
        label_maps(*sight, row["maps"])
        label_scene(self.bodies, terrain.grid, terrain.cover, *sight, row["scene"])
        row["to_log"] = moves_to_log(
            self.bodies, terrain.grid, camera.field_of_view, *sight, MOVE_TABLE, row["after"]
        )
        return row
