"""Digging goes on where it once stalled."""

from agentd.models.provider import Models
from agentd.runtime.loop import Episode
from agentd.skills.survival.mine import MineMemory
from agentd.trees.loader import load_tree
from support.stage import Staged


def test_a_tunnel_does_not_spin_where_water_lies_all_round(run, tmp_path):
    def island(stage):
        for x in range(-3, 4):
            for z in range(-3, 4):
                stage[x, -1, z] = "water" if x or z else "stone"

    (tree := tmp_path / "dig.yaml").write_text("tree: {tunnel: 3, repeat: 8}")
    world = Staged(island)
    run(tree, 0, world=world)
    assert max(abs(world.game.body[axis] - 0.5) for axis in "xz") > 0.7


def test_a_shaft_gets_through_a_block_that_is_too_hard_for_its_pickaxe(run, tmp_path):
    (tree := tmp_path / "dig.yaml").write_text("tree: [equip: wooden_pickaxe, dig_down: 2]")
    world = Staged(lambda stage: stage.__setitem__((0, -1, 0), "gold_ore"))
    assert run(tree, 0, {"task.inventory.wooden_pickaxe": 1}, world=world).status == "success"


def test_false_alarms_in_one_place_leave_ever_more_time_to_dig_on(tmp_path):
    def pause_after(steps):
        (tree := tmp_path / "dig.yaml").write_text(f"tree: {steps}")
        spec, world = load_tree(tree), Staged(lambda stage: None)
        episode = Episode(spec, world, world.hello(), world.reset(0, spec.task), Models())
        while not episode.result:
            episode.tick()
        return episode.agent.memory(MineMemory).blind_until - episode.result.ticks

    miss = "{mine: iron_ore, optional: true}"
    assert pause_after(f"[{miss}, {miss}, {miss}]") == 4 * pause_after(f"[{miss}]")
    assert pause_after(f"[{miss}, {miss}, tunnel: 1, {miss}]") == pause_after(f"[{miss}]")
