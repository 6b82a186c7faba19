"""The skills in worlds that declare other keys, commands and frames than MineRL's."""

import msgspec
import numpy as np
import pytest
from PIL import Image

from agentd.base.errors import InputError
from agentd.models.provider import Models
from agentd.models.survival.names import RELEASED
from agentd.runtime.events import Ticked
from agentd.skills.agent import Agent
from agentd.skills.survival.looking import rays
from agentd.training.survival.self_play import SelfPlay
from agentd.trees.plugins import leaves
from agentd.worlds.protocol import Task
from agentd.worlds.sim.survival_world import SurvivalWorld
from agentd.worlds.survival import ACTIONS, OBSERVATIONS
from support.stage import Staged

EVERYTHING = {*ACTIONS, *OBSERVATIONS}


class Declaring:
    """The simulator, with only `keys`. A `frame` holds its picture in the middle, between bands of noise."""

    def __init__(self, keys=EVERYTHING, inner=None, **declared):
        self.inner = inner or SurvivalWorld()
        hello = msgspec.structs.replace(self.inner.hello(), **declared)
        self._hello = msgspec.structs.replace(
            hello,
            observations=[key for key in hello.observations if key in keys],
            actions=[key for key in hello.actions if key in keys],
            commands={key: choices for key, choices in hello.commands.items() if key in keys},
        )

    def hello(self):
        return self._hello

    def reset(self, seed, task):
        return self._shown(self.inner.reset(seed, task))

    def step(self, action):
        assert set(action) <= set(self._hello.actions)
        assert all(action[key] in choices for key, choices in self._hello.commands.items() if key in action)
        return self._shown(self.inner.step(action))

    def _shown(self, state):
        (height, width), side = self._hello.frame, min(self._hello.frame)
        frame = np.random.default_rng(state.tick).integers(0, 256, (height, width, 3), np.uint8)
        picture = Image.fromarray(state.obs["pov"]).resize((side, side), Image.Resampling.NEAREST)
        frame[(height - side) // 2 :, (width - side) // 2 :][:side, :side] = picture
        obs = {
            key: value
            for key, value in (state.obs | {"pov": frame}).items()
            if key in self._hello.observations
        }
        return msgspec.structs.replace(state, obs=obs)


@pytest.fixture
def play_text(run, tmp_path):
    def play_text(tree, world, seed=0, observers=(), **held):
        (tmp_path / "tree.yaml").write_text(f"task: {{max_ticks: 1500, inventory: {held}}}\ntree: {tree}")
        return run(tmp_path / "tree.yaml", seed, world=world, observers=observers)

    return play_text


def test_crafting_by_hand_needs_only_the_inventory_and_craft(play_text):
    result = play_text("{craft: {stick: 4, crafting_table: 1}}", Declaring({"inventory", "craft"}), log=2)
    assert result.inventory == {"stick": 4, "crafting_table": 1, "planks": 2}


def test_crafting_at_a_table_needs_no_smelting_walking_or_equipping(play_text):
    world = Declaring({"inventory", "craft", "nearbyCraft", "place", "pov", "camera"})
    assert play_text("{craft: wooden_pickaxe}", world, log=3).status == "success"


@pytest.mark.parametrize(
    ("item", "lacking"),
    [("planks", "craft"), ("wooden_axe", "place"), ("furnace", "pov"), ("iron_ingot", "nearbySmelt")],
)
def test_making_an_item_is_refused_without_the_keys_for_it(play_text, item, lacking):
    with pytest.raises(InputError, match=f"making {item} needs {lacking}, which the world"):
        play_text(f"{{craft: {item}}}", Declaring(EVERYTHING - {lacking}))


def test_the_planner_uses_only_the_worlds_commands_and_choices(play_text):
    held = {"log": 5, "furnace": 1}
    assert play_text("{craft: torch}", Declaring(), **held).status == "success"
    commands = SurvivalWorld().hello().commands | {"nearbySmelt": ["iron_ingot"]}
    for world in (Declaring(EVERYTHING - {"nearbySmelt"}), Declaring(commands=commands)):
        assert play_text("{craft: torch}", world, **held).reason == "craft: not enough coal"


def test_tools_are_not_stowed_with_a_choice_that_the_world_lacks(play_text):
    world = Declaring(commands=SurvivalWorld().hello().commands | {"equip": ["wooden_axe"]})
    result = play_text("{smelt: iron_ingot}", world, wooden_axe=1, iron_ore=1, coal=1, furnace=1)
    assert result.status == "success"


def pit_with_ore(stage):
    for x, y, z in np.ndindex(7, 3, 7):
        stage[x - 3, y, z - 3] = "air" if x == z == 3 else "dirt"
    stage[0, 0, 1] = "iron_ore"


@pytest.mark.parametrize("skill", ["search", "chop", "get_free", "dig_down", "tunnel", "mine"])
def test_a_skill_sends_only_the_keys_that_it_needs(play_text, skill):
    inner = None if skill in ("search", "chop") else Staged(pit_with_ore)
    tree = {"chop": "[search, chop]", "dig_down": "{dig_down: 3}"}.get(skill, skill)
    result = play_text(tree, Declaring(leaves()[skill].needs, inner), 1, stone_pickaxe=1)
    assert result.status == "success" and result.ticks > 10


@pytest.mark.parametrize("lacking", [(), ("sneak", "sprint")])
def test_the_agent_looks_over_a_cliff_and_stays_on_top(play_text, lacking):
    def mesa(stage):
        for x, y, z in np.ndindex(5, 12, 5):
            stage[x - 2, y, z - 2] = "dirt"
        stage.game.body["y"] += 12

    world, events = Declaring(EVERYTHING - set(lacking), Staged(mesa)), []
    play_text("{timeout: 25, sequence: [search]}", world, observers=[events.append])
    debugs = [event.state.debug for event in events if isinstance(event, Ticked)]
    assert any(debug["pitch"] == 90 for debug in debugs)
    assert min(debug["position"][1] for debug in debugs) == 76


def test_a_pickaxe_is_made_from_frames_of_another_shape(run):
    world = Declaring(EVERYTHING - {"sprint", "sneak"}, frame=(96, 128))
    assert run("stone_pickaxe.yaml", 1, world=world).status == "success"


def test_only_the_middle_of_a_frame_counts(run):
    usual, wide = (run("stone_pickaxe.yaml", 1, world=Declaring(frame=f)) for f in ((64, 64), (128, 200)))
    assert (wide.status, wide.ticks) == ("success", usual.ticks)


@pytest.mark.parametrize(
    ("frame", "degrees", "half_side"), [((64, 64), 130, 2.1445), ((96, 128), 90, 1), ((128, 64), 90, 0.5)]
)
def test_angles_come_from_the_field_of_view_from_top_to_bottom(frame, degrees, half_side):
    world = Declaring(frame=frame, field_of_view=degrees)
    right, up, _ = rays(Agent(world.reset(0, Task("forest")), world.hello(), Models()))
    assert [right[0, -1], up[0, 0]] == pytest.approx([half_side * 31 / 32] * 2, abs=1e-3)


def test_self_play_tries_only_what_the_world_has(shipped):
    player = SelfPlay(Declaring({"inventory", "craft"}), RELEASED, np.random.default_rng(0))
    assert {RELEASED.commands[trial.command][0] for trial in player.episode(shipped)} == {"craft"}


def test_self_play_earns_logs_in_a_world_that_ignores_the_starting_inventory(shipped):
    class Stingy(SurvivalWorld):
        def reset(self, seed, task):
            return super().reset(1, Task("survival"))

    trials = SelfPlay(Stingy(), RELEASED, np.random.default_rng(0)).episode(shipped)
    assert trials[0].state[RELEASED.items.index("log")] == 4
    assert any(trial.worked(RELEASED) for trial in trials)


def test_in_a_world_without_commands_every_item_is_a_raw_material(play_text):
    result = play_text("{enough: {item: planks, to_make: planks}}", Declaring({"inventory"}), log=1)
    assert result.reason == "enough: 1 more planks needed"
