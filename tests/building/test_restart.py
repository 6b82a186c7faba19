from contextlib import closing

from agentd.trees.document import SHIPPED
from agentd.worlds.blueprints import load_blueprint
from agentd.worlds.building.world import BuildingWorld
from support.building import blocks_of, build, standing
from support.commands import agentd
from support.processes import Processes, status_when
from support.serving import served


def test_a_build_killed_halfway_is_finished_by_the_next_daemon_and_saved_as_a_schematic(tmp_path):
    house, world = load_blueprint(SHIPPED / "blueprints" / "house.yaml"), BuildingWorld()
    unbroken, _ = build("house.yaml", policy="auto")
    with served(world) as endpoint, closing(Processes(tmp_path)) as processes:
        arguments = SHIPPED / "build.yaml", "--world", endpoint, "--set", "blueprint=house.yaml"
        first, client = processes.daemon(*arguments, "--paused"), processes.client()
        status_when(client)
        client.step(unbroken.ticks // 2)
        first.kill()
        first.wait()
        halfway = standing(world).items() & blocks_of(house.grid, house.palette).items()
        result = processes.daemon(*arguments).result()
    details = result["details"]
    assert details["placed_by_dqn"] + details["placed_by_planner"] - details["redone"] == house.blocks - len(
        halfway
    )
    assert 0 < len(halfway) < house.blocks and details["redone"] <= unbroken.details["redone"]
    assert result["ticks"] < 1.05 * unbroken.ticks
    agentd("replay", "export", result["log"], tmp_path / "site.schem")
    saved = load_blueprint(tmp_path / "site.schem")
    assert blocks_of(saved.grid, saved.palette) == blocks_of(house.grid, house.palette)
