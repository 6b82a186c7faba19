"""Building in the survival world."""

import numpy as np
import pytest

from agentd.base.errors import InputError
from agentd.models.provider import Models
from agentd.runtime.events import Ticked
from agentd.runtime.loop import play
from agentd.skills.building.plots import best_site
from agentd.trees.loader import load_tree
from agentd.worlds.building.site import ObservedSite, covers
from agentd.worlds.protocol import Task
from agentd.worlds.sim.blocks import ID
from agentd.worlds.sim.homestead import HomesteadWorld
from agentd.worlds.sim.survival_world import SurvivalWorld
from support.building import Shift, standing, tree

BUILD_ONLY = """
task: {name: homestead, inventory: {planks: 55}}
tree:
  - {claim_site: hut.yaml, retry: 5}
  - survey: {blueprint: hut.yaml, substitute: {oak_planks: planks}}
  - clear_site
  - subtree: construct.yaml
"""


@pytest.fixture(scope="module")
def survival():
    return SurvivalWorld()


def planks_in(survival):
    return int((survival.game.terrain.grid == ID["planks"]).sum())


@pytest.mark.parametrize("seed", range(4))
def test_a_site_is_levelled_and_the_hut_stands_in_the_terrain(tmp_path, survival, seed):
    (tmp_path / "tree.yaml").write_text(BUILD_ONLY)
    result = play(load_tree(tmp_path / "tree.yaml"), HomesteadWorld(survival), seed, Models())
    assert result.status == "success", result.reason
    assert (planks_in(survival), result.inventory.get("planks", 0)) == (55, 0)


def test_build_verbs_work_only_on_a_claim_with_solid_ground_until_the_agent_walks_off(survival):
    world = HomesteadWorld(survival)
    assert "grid" not in world.reset(0, Task("homestead", inventory={"planks": 2})).obs
    pillar = {"build": "pillar", "block": "planks"}
    world.step(pillar)
    assert "grid" not in world.step({"build": "claim", "corner": [-20, 0, -20], "size": [40, 1, 40]}).obs
    assert planks_in(survival) == 0
    assert world.step({"build": "claim", "corner": [0, 0, 0], "size": [1, 20, 1]}).obs["grid"].shape == (
        1,
        20,
        1,
    )
    height = world.observe().debug["position"][1]
    state = world.step(pillar)
    assert (state.obs["inventory"], state.debug["position"][1]) == ({"planks": 1}, height + 1)
    assert "pose" not in world.step({"sneak": 1}).obs
    world.step(pillar)
    assert planks_in(survival) == 1


def test_from_empty_hands_to_a_hut_with_no_grid_until_the_wood_is_in(survival):
    planks_when_shown = []

    def watch(event):
        if isinstance(event, Ticked) and "pose" in event.state.obs:
            planks_when_shown.append(event.state.obs["inventory"].get("planks", 0))

    spec, world = load_tree("gather_and_build.yaml"), HomesteadWorld(survival)
    assert any(play(spec, world, seed, Models(), [watch]).status == "success" for seed in range(3))
    assert planks_in(survival) == 55 <= planks_when_shown[0]


@pytest.mark.parametrize("seed", [0, 20, 32, 181])
def test_levelling_a_slope_lays_no_plank_of_the_hut_so_none_is_broken_later(survival, seed):
    shift = Shift(
        tree("gather_and_build.yaml", task_inventory={"planks": 56}), HomesteadWorld(survival), seed
    )
    shift.play(lambda agent: agent.results.get("exact"))
    assert shift.episode.agent.results["wrong"] == 0 < shift.episode.agent.results["removed"]
    assert shift.play().status == "success"
    assert not standing(shift.world).items() & shift.broken


@pytest.mark.parametrize(("most_digging", "is_claimed"), [(108, False), (109, True)])
def test_a_site_that_takes_a_pillar_through_the_roof_to_clear_is_a_last_resort(most_digging, is_claimed):
    grid = np.zeros((11, 22, 11), np.uint16)
    grid[:6, 4, :6] = grid[0, 5:14, 0] = 1  # Ground for one site, and nine blocks on its first corner.
    scouted = ObservedSite()
    scouted.update({"grid": grid, "palette": ["air", "stone"], "pose": [5, 5, 5, 0]})
    assert bool(best_site(scouted, (6, 3, 6), most_digging, ())) == is_claimed


def test_a_blueprint_of_blocks_that_cannot_be_gathered_is_refused(survival):
    spec = load_tree("gather_and_build.yaml", {"blueprint": "house.yaml"})
    with pytest.raises(InputError, match="nether_bricks, which is no item here"):
        play(spec, HomesteadWorld(survival), 0, Models())


def begun(survival, blocks, seed=2, **params):
    """A hut with this many blocks laid, from logs that are just enough."""
    spec = tree("gather_and_build.yaml", **{"task_inventory": {"log": 14}} | params)
    shift = Shift(spec, HomesteadWorld(survival), seed)
    shift.play(lambda agent: agent.results.get("exact", 0) >= blocks)
    return shift, spec


def test_a_block_with_a_state_is_placed_as_its_item(survival):
    world = HomesteadWorld(survival)
    world.reset(0, Task("homestead", inventory={"planks": 2}))
    world.step({"build": "claim", "name": "post", "corner": [0, 0, 0], "size": [1, 20, 1]})
    obs = world.step({"build": "pillar", "block": "planks[axis=y]"}).obs
    assert (planks_in(survival), obs["inventory"], obs["claims"]["post"]["placed"]) == (
        1,
        *[{"planks": 1}] * 2,
    )


def run(shift, tmp_path, text):
    (tmp_path / "job.yaml").write_text(f"task: {{name: homestead}}\ntree: {text}")
    shift.interrupt("reload", load_tree(tmp_path / "job.yaml"))
    return shift.play()


def plots(shift):
    return [claim["placed"] for claim in shift.episode.agent.obs["claims"].values()]


@pytest.mark.parametrize("way", Shift.WAYS)
@pytest.mark.parametrize("seed", [0, 1])
def test_started_again_every_few_ticks_it_builds_one_hut_and_gathers_no_more(survival, seed, way):
    shift, spec = begun(survival, 0, seed)

    def is_siting(agent):
        return agent.count("planks") >= 55 and "pose" not in agent.obs

    while not shift.play_to(shift.episode.state.tick + (1 if is_siting(shift.episode.agent) else 17)):
        assert not shift.episode.agent.last_action.get("attack")
        shift.interrupt(way, spec)
    shift.interrupt(way, spec)
    ticks, result = shift.episode.state.tick, shift.play()
    assert (result.status, result.ticks, result.inventory["planks"]) == ("success", ticks, 1)
    assert (planks_in(survival), plots(shift)) == (55, [{"planks": 55}]) and ticks < 500


@pytest.mark.parametrize("way", Shift.WAYS)
def test_with_most_of_the_hut_laid_it_finishes_that_hut(survival, way):
    shift, spec = begun(survival, 45)
    laid, tick = survival.game.terrain.grid == ID["planks"], shift.episode.state.tick
    shift.interrupt(way, spec)
    result = shift.play()
    assert (result.status, result.details["redone"], planks_in(survival)) == ("success", 0, 55)
    assert (survival.game.terrain.grid[laid] == ID["planks"]).all() and result.ticks < tick + 100


def test_the_last_change_is_counted_once_after_the_agent_leaves_the_site(survival, tmp_path):
    shift, _ = begun(survival, 30)
    shift.play(lambda agent: agent.last_action["build"] == "break")
    wrong = shift.episode.agent.results["wrong"]
    result = run(shift, tmp_path, "{act: {sneak: 1, ticks: 80}}")
    assert (result.status, result.details["wrong"]) == ("success", wrong)


@pytest.mark.parametrize("way", ["reload", "restart without notes"])
def test_after_another_job_it_goes_back_to_the_hut_with_the_wood_that_is_lacking(survival, tmp_path, way):
    shift, spec = begun(survival, 20)
    run(shift, tmp_path, "[{craft: {stick: 4}}, {move_on: 100}]")
    shift.interrupt(way, spec)
    assert not shift.play(lambda agent: agent.count("log"))
    assert not any(covers(claim, free_rows=True) for claim in shift.episode.agent.obs["claims"].values())
    result = shift.play()
    assert (result.status, planks_in(survival), plots(shift)) == ("success", 55, [{"planks": 55}])
    assert result.inventory.get("log", 0) <= 2


def test_short_of_planks_inside_the_hut_it_walks_out_and_breaks_none(survival):
    shift, spec = begun(survival, 30)
    shift.play(lambda agent: agent.site.pose[1] == 0 and all(0 < at < 4 for at in agent.site.pose[::2]))
    survival.game.inventory.take({"planks": 2})
    shift.play_to(shift.episode.state.tick + 1)
    shift.interrupt("reload", spec)
    laid = planks_in(survival)
    shift.play(lambda agent: agent.count("log"))
    assert planks_in(survival) == laid
    assert (shift.play().status, planks_in(survival)) == ("success", 55)


def test_a_blow_towards_the_hut_is_not_clear_of_it(survival, tmp_path):
    shift, _ = begun(survival, 56)
    verdicts = [
        run(shift, tmp_path, "[{act: {attack: 1, camera: [0, 90]}}, clear_of_builds]").status
        for _ in range(4)
    ]
    assert set(verdicts) == {"success", "failure"}


def test_a_table_in_the_room_stays_and_one_in_a_wall_stops_the_build_unless_it_may_be_cleared(survival):
    shift, spec = begun(survival, 1)
    state = shift.world.observe()
    corner = np.floor(state.debug["position"]).astype(int) - state.obs["pose"][:3]
    for cell in (2, 0, 2), (2, 2, 2):
        survival.game.terrain[tuple((corner + cell).tolist())] = ID["crafting_table"]
    shift.world.step({"sneak": 1})
    shift.interrupt("restart", spec)
    assert (
        "1 standing block is in the blueprint's way, starting with the crafting_table" in shift.play().reason
    )
    assert planks_in(survival) == 1
    shift.interrupt("reload", tree("gather_and_build.yaml", clear=True))
    assert (shift.play().status, planks_in(survival)) == ("success", 55)


@pytest.mark.parametrize("other", ["plot", "blueprint"])
def test_a_further_building_gets_a_site_of_its_own(survival, tmp_path, other):
    shift, _ = begun(survival, 56, task_inventory={"planks": 110})
    first = survival.game.terrain.grid == ID["planks"]
    (tmp_path / "wall.yaml").write_text("legend: {P: oak_planks}\nlayers: [[PPPP, PPPP]]")
    params, blocks = ({"plot": 2}, 55) if other == "plot" else ({"blueprint": str(tmp_path / "wall.yaml")}, 8)
    shift.interrupt("restart without notes", tree("gather_and_build.yaml", **params))
    assert (shift.play().status, plots(shift)) == ("success", [{"planks": 55}, {"planks": blocks}])
    assert (survival.game.terrain.grid[first] == ID["planks"]).all()


@pytest.mark.parametrize("made", ["furnace", "torch"])
def test_no_site_is_claimed_that_holds_what_somebody_made(survival, tmp_path, made):
    shift, _ = begun(survival, 0)
    x, y, z = np.floor(shift.world.observe().debug["position"]).astype(int).tolist()
    survival.game.terrain[x, y + 2, z] = ID[made]
    assert "no dry ground here" in run(shift, tmp_path, "{claim_site: hut.yaml}").reason


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize("work", ["{tunnel: 2}", "get_free, {tunnel: 2}"])
def test_no_survival_skill_strikes_or_places_at_a_hut(survival, tmp_path, work, turn):
    """Each way starts beside the hut, since a tunnel that leads away leaves nothing in reach."""
    shift, _ = begun(survival, 56, task_inventory={"planks": 55, "crafting_table": 1, "iron_pickaxe": 1})
    job = f"[{{equip: iron_pickaxe}}, {{act: {{camera: [0, {turn}]}}}}, {work}]"
    run(shift, tmp_path, f"{{timeout: 250, sequence: {job}}}")
    assert planks_in(survival) == 55


@pytest.mark.parametrize(("seed", "blocks"), [(0, 8), (1, 20), (2, 30), (3, 45), (0, 54)])
def test_a_pickaxe_is_made_from_a_half_built_hut_which_is_then_finished(survival, seed, blocks):
    shift, spec = begun(survival, blocks, seed, task_inventory={"log": 18})
    laid = survival.game.terrain.grid == ID["planks"]
    shift.interrupt("reload", load_tree("craft_pickaxe.yaml"))
    result = shift.play()
    assert (result.status, result.inventory.get("wooden_pickaxe")) == ("success", 1), result.reason
    assert np.array_equal(survival.game.terrain.grid == ID["planks"], laid)
    shift.interrupt("reload", spec)
    result = shift.play()
    assert (result.status, result.details["left_standing"], planks_in(survival)) == ("success", 0, 55)


def test_a_skill_that_digs_from_inside_a_hut_walks_out_first(survival, tmp_path):
    shift, _ = begun(survival, 30)
    shift.play(lambda agent: agent.site.pose[1] == 0 and all(0 < at < 4 for at in agent.site.pose[::2]))
    laid, blocks = planks_in(survival), np.count_nonzero(survival.game.terrain.grid)
    result = run(shift, tmp_path, "{timeout: 600, dig_down: 2}")
    assert (result.status, planks_in(survival)) == ("success", laid), result.reason
    assert np.count_nonzero(survival.game.terrain.grid) < blocks


def test_a_finished_hut_is_not_walked_back_to(survival, tmp_path):
    shift, spec = begun(survival, 56)
    tick = run(shift, tmp_path, "{move_on: 100}").ticks
    shift.interrupt("restart", spec)
    assert (shift.play().status, shift.episode.state.tick) == ("success", tick)


def test_an_edited_blueprint_does_not_leave_a_half_built_hut_for_a_second(survival, tmp_path):
    shift, _ = begun(survival, 30)
    (tmp_path / "wall.yaml").write_text("legend: {P: oak_planks}\nlayers: [[PPPP, PPPP]]")
    shift.interrupt("reload", tree("gather_and_build.yaml", blueprint=str(tmp_path / "wall.yaml")))
    assert "--set plot=2" in shift.play().reason and len(plots(shift)) == 1
