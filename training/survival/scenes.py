"""The situations that the visual model learns from, staged in simulated worlds."""

import math

import numpy as np
from numpy.typing import NDArray

from agentd.models.survival.names import MOVES, STRIKE
from agentd.training.survival.examples import NO_MOVE, Examples
from agentd.training.survival.teacher import FURNACE, MOVE_TABLE, NO_LOG, TABLE, label, make_move
from agentd.worlds.sim.blocks import AIR, DIRT, ID, LOG, SOLID, TORCH, WATER
from agentd.worlds.sim.body import SPRINT_WIDENING, aim, collides, new_body
from agentd.worlds.sim.camera import Camera
from agentd.worlds.sim.drops import Drops
from agentd.worlds.sim.grid import COLUMNS, SEA_LEVEL, SIDE, Cell, column
from agentd.worlds.sim.look import named_look, random_look
from agentd.worlds.sim.tasks import TRAINING_SEEDS
from agentd.worlds.sim.terrain import Terrain
from agentd.worlds.survival import EYE_HEIGHT, FIELD_OF_VIEW, REACH

LOOKS = 48
USUAL_LOOK_SHARE, USUAL_VIEW_SHARE = 0.35, 0.7
SIDES = ((0, 1), (-1, 0), (0, -1), (1, 0))
"""The step ahead at yaw 0, 90, 180 and 270."""
FOREST_SHARE = 0.25
RANDOM_MOVES = 0.25


class SceneSampler:
    """Poses a player in simulated worlds, under changing looks, and labels what they see."""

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
        self.body["yaw"], self.body["pitch"] = yaw, min(90, max(-90, pitch))
        usual, looks = random.random() < USUAL_LOOK_SHARE, self._looks
        self.camera.look = named_look("default") if usual else looks[random.integers(len(looks))]
        usual = random.random() < USUAL_VIEW_SHARE
        self.camera.field_of_view = FIELD_OF_VIEW if usual else random.uniform(100, 142)
        spread = 0.5 if random.random() < 0.6 else 0.2
        for reach in (spread, 0.2):
            x, z = np.add(cell[::2], 0.5) + random.uniform(-reach, reach, 2)
            if not collides(self.terrain.grid, x, cell[1], z):
                self.body["x"], self.body["z"] = x, z
                return True
        return False

    def render(self, examples: Examples, led_by: int = NO_MOVE) -> np.void:
        terrain, camera, body = self.terrain, self.camera, self.body
        x, z = int(body["x"] // 1), int(body["z"] // 1)
        body["swimming"] = terrain[x, int(body["y"] + 0.05), z] == WATER
        body["submerged"] = terrain[x, int(body["y"] + EYE_HEIGHT), z] == WATER
        row = examples.add(led_by)
        row["frame"] = camera.draw(terrain, self.bodies, self.drops.rows)
        row["level"] = -30 < body["pitch"] < 55
        label(row, self.bodies, terrain, camera)
        return row


class Scenes:
    def __init__(self, random: np.random.Generator, capacity: int) -> None:
        self.random = random
        self.chopping, self.stills = Examples(capacity, random), Examples(capacity, random)
        self._sampler = SceneSampler(random)
        self._terrain = self._sampler.terrain

    def stage_world(self) -> None:
        """Add some 800 examples from a new world."""
        forest = self.random.random() < FOREST_SHARE
        self._sampler.new_world(forest=forest)
        height = self._terrain.land.height
        at_ground = self._terrain.grid[height, np.arange(COLUMNS)]
        trees = np.flatnonzero(LOG[at_ground])
        for tree in self._some(trees, 50):
            self._chop(tree)
        for tree in self._some(trees, 70):
            self._roam(tree, self.random.choice([8, 20, 45]))
        for tree in self._some(trees, 3):
            self._look_down_from_tree(tree)
        if forest:
            return
        holes = self._terrain.grid[height - 4, np.arange(COLUMNS)] == AIR
        beside = [np.roll(height, step) for step in (2, -2, 2 * SIDE, -2 * SIDE)]
        cliffs = np.maximum.reduce(beside) - height > 3
        for places, count in ((height > 0, 80), (height == SEA_LEVEL - 1, 50), (cliffs, 20)):
            for place in self._some(np.flatnonzero(places), count):
                self._roam(place, 5)
        for places, count in ((holes, 35), (cliffs, 65)):
            for place in self._some(np.flatnonzero(places), count):
                self._roam(place, 4, tries=3)
        for cell in self._some(np.flatnonzero(self._terrain.grid[20:62:6] == AIR), 20):
            layer, place = divmod(cell, COLUMNS)
            self._explore_cave(self._dropped((place // SIDE, 20 + 6 * layer, place % SIDE)))
        for place in self._some(np.arange(COLUMNS), 32):
            self._mine(place)
        for place in self._some(np.concatenate([trees, np.arange(0, COLUMNS, SIDE + 77)]), 10):
            self._camp(place)

    def _chop(self, tree: int) -> None:
        """A few moves near a tree, mostly the teacher's."""
        random, sampler = self.random, self._sampler
        x, y, z = trunk = self._surface(tree, 0)
        for up in np.flatnonzero(random.random(3) < (0.12, 0.25, 0.1)):
            self._terrain[x, y + int(up), z] = AIR
        cell = self._surface(tree, random.choice([1.5, 3, 5, 8, 13]))
        towards = math.degrees(math.atan2(cell[0] - trunk[0], trunk[2] - cell[2]))
        if not sampler.stand(cell, towards + random.normal(0, 35), self._pitch()):
            return
        move = NO_MOVE
        for _ in range(9):
            row = sampler.render(self.chopping, move)
            if row["to_log"] >= NO_LOG:
                return
            move = int(np.argmin(row["after"] - 0.15 * random.gumbel(size=len(MOVES))))
            if random.random() < RANDOM_MOVES:
                move = int(random.integers(len(MOVES)))
            if move == STRIKE and row["to_log"] == 1:
                self._break_log()
                move = NO_MOVE
            else:
                make_move(sampler.bodies, self._terrain.grid, MOVE_TABLE[move])

    def _break_log(self) -> None:
        sampler, body = self._sampler, self._sampler.body
        block, _, cell, _ = aim(body, self._terrain.grid, REACH)
        body["dig_x"], body["dig_y"], body["dig_z"], body["dug"] = *cell, 1.0
        sampler.render(self.chopping, STRIKE)
        if self.random.random() < 0.3:
            body["dug"] = self.random.uniform(0.1, 0.9)
            sampler.render(self.stills)
        body["dug"] = 0.0
        self._terrain[cell] = AIR
        sampler.drops.add("log", block, cell, self.random)
        for _ in range(self.random.integers(0, 25)):
            sampler.drops.tick(sampler.bodies, self._terrain.grid, lambda _: True)

    def _roam(self, place: int, spread: float, tries: int = 1) -> None:
        """A look towards a place, from the highest of some spots around it."""
        random, sampler = self.random, self._sampler
        x, y, z = cell = max((self._surface(place, spread) for _ in range(tries)), key=lambda cell: cell[1])
        towards = math.degrees(math.atan2(x - place // SIDE, place % SIDE - z))
        if not sampler.stand(cell, towards + random.normal(0, 50), self._pitch()):
            return
        if self._terrain[cell] == WATER:
            sampler.body["y"] = max(y, SEA_LEVEL - random.choice([0.2, 0.5, 0.9, 1.3, 3]))
        elif random.random() < 0.4 and self._terrain[x, y + 2, z] == AIR:
            sampler.body["y"] += random.uniform(0, 1.2)
        if random.random() < 0.4:
            sampler.camera.field_of_view = random.choice([FIELD_OF_VIEW] * 3 + [110])
            sampler.body["widening"] = SPRINT_WIDENING
        if random.random() < 0.06:
            self._raise_pillar(cell)
        sampler.render(self.stills)

    def _raise_pillar(self, near: Cell) -> None:
        """Something upright and brown that is no trunk."""
        x, y, z = self._surface(column(near[0], near[2]), 3)
        if max(abs(x - near[0]), abs(z - near[2])) > 1:
            for up in range(self.random.integers(1, 4)):
                self._terrain[x, y + up, z] = DIRT

    def _look_down_from_tree(self, tree: int) -> None:
        x, y, z = self._surface(tree, 0)
        stump = int(self.random.integers(1, 3))
        for up in range(stump, 12):
            self._terrain[x, y + up, z] = AIR
        cell = x, y + stump + int(self.random.integers(0, 3)), z
        if self._sampler.stand(cell, self._yaw(), self.random.normal(82, 10)):
            self._sampler.render(self.stills)

    def _explore_cave(self, cell: Cell) -> None:
        if self._sampler.stand(cell, self._yaw(), self._pitch()):
            self._furnish(cell)
            self._sampler.render(self.stills)

    def _mine(self, place: int) -> None:
        """A shaft from the surface with a tunnel at its foot, seen from the places where a miner stands."""
        random, terrain, sampler = self.random, self._terrain, self._sampler
        x, top, z = self._surface(place, 0)
        y = max(8, top - int(random.choice([1, 3, 5, 8, 14, 20, 30, 40])))
        side, length = int(random.integers(4)), int(random.choice([0, 0, 1, 2, 5, 9, 9]))
        dx, dz = SIDES[side]
        tunnel = [(x + dx * along, y, z + dz * along) for along in range(length + 1)]
        dug = [(x, level, z) for level in range(y, top)]
        dug += [(a, b + up, c) for a, b, c in tunnel for up in (0, 1)]
        if random.random() < 0.35:
            dug.append((x + dx * (length + 1), y + 1, z + dz * (length + 1)))  # The next step, half dug.
        for cell in dug:
            terrain[cell] = AIR
        ores = []
        for _ in range(random.integers(0, 8)):
            near = tunnel[-min(len(tunnel), int(random.integers(1, 4)))]
            a, b, c = np.add(near, random.integers((-1, -1, -1), (2, 3, 2)))
            if SOLID[terrain[a, b, c]] and b < top - 3:
                terrain[a, b, c] = random.choice([ID["iron_ore"]] * 4 + [ID["coal_ore"]] * 2 + [AIR] * 2)
                ores.append((a, b, c))
        if random.random() < 0.07:
            for a, b, c in tunnel[-3:]:
                terrain[a, b - 1, c] = WATER
        for shot in range(8):
            cell = tunnel[-min(len(tunnel), random.choice([1, 1, 1, 2, 3]))]
            yaw = 90 * side + random.normal(0, 3) if random.random() < 0.55 else self._yaw()
            pitch = random.choice([0, 15, 40, 40, 60, 90, 90, -55]) + random.normal(0, 8)
            if ores and shot % 3 == 0:
                a, b, c = np.subtract(ores[random.integers(len(ores))], cell) + random.normal(0, 0.2, 3)
                yaw = math.degrees(math.atan2(-a, c))
                pitch = math.degrees(math.atan2(EYE_HEIGHT - 0.5 - b, math.hypot(a, c)))
            if sampler.stand(cell, yaw, pitch):
                if shot == 7:
                    self._furnish(cell)
                self._crack_aimed_block()
                sampler.render(self.stills)

    def _crack_aimed_block(self) -> None:
        sampler, body = self._sampler, self._sampler.body
        block, _, cell, before = aim(body, self._terrain.grid, REACH)
        if block != AIR and self.random.random() < 0.45:
            body["dig_x"], body["dig_y"], body["dig_z"] = cell
            body["dug"] = self.random.random()
        if block != AIR and self.random.random() < 0.3:
            sampler.drops.add("", block, before, self.random)

    def _camp(self, place: int) -> None:
        cell = self._surface(place, 2)
        yaw = self._yaw()
        if self._sampler.stand(cell, yaw, self.random.uniform(15, 55)):
            self._furnish(cell)
            for _ in range(3):
                if self._sampler.stand(cell, yaw + self.random.normal(0, 25), self.random.uniform(5, 65)):
                    self._crack_aimed_block()
                    self._sampler.render(self.stills)

    def _furnish(self, standing: Cell) -> None:
        """Put a station or a torch where the player looks, in a niche if there is no room."""
        block, _, hit, before = aim(self._sampler.body, self._terrain.grid, REACH)
        cell = hit if before[::2] == standing[::2] else before
        if block != AIR and cell[::2] != standing[::2]:
            self._terrain[cell] = self.random.choice([TABLE] * 3 + [FURNACE] * 2 + [TORCH])

    def _surface(self, place: int, spread: float) -> Cell:
        dx, dz = np.rint(self.random.uniform(-spread, spread, 2)).astype(int)
        x, z = int(place // SIDE + dx), int(place % SIDE + dz)
        return self._dropped((x, int(self._terrain.land.height[column(x, z)]), z))

    def _dropped(self, cell: Cell) -> Cell:
        x, y, z = map(int, cell)
        while not SOLID[self._terrain[x, y - 1, z]]:
            y -= 1
        return x, y, z

    def _some(self, places: NDArray[np.int64], count: int) -> list[int]:
        return list(map(int, self.random.choice(places, min(count, len(places)), replace=False)))

    def _pitch(self) -> float:
        return self.random.normal(8, 12 if self.random.random() < 0.75 else 40)

    def _yaw(self) -> float:
        return self.random.uniform(-180, 180)
