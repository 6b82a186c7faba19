"""Small trees from text, ticked by hand or played with a recorder."""

from pathlib import Path

from agentd.models.provider import Models
from agentd.runtime.loop import play
from agentd.runtime.replay.recorder import Recorder
from agentd.skills.agent import Agent
from agentd.trees.loader import load_tree
from agentd.trees.tree import Tree
from agentd.worlds.sim.tasks import HELLO
from support.tiny_world import TinyWorld

PLUGIN = Path(__file__).with_name("tree_plugin.py")


def spec_of(folder, text, params=None, world=HELLO):
    path = folder / "tree.yaml"
    path.write_text(text)
    return load_tree(path, params, world, is_guess=True)


class Driver:
    """Ticks a tree against a `TinyWorld`."""

    def __init__(self, spec):
        self.spec = spec
        self.world = TinyWorld()
        self.agent = Agent(self.world.reset(0, spec.task), self.world.hello(), Models())
        self.tree = Tree(spec, self.agent)
        self.blackboard = self.agent.blackboard

    def tick(self):
        self.last = self.tree.tick()
        if self.last.status == "running":
            self.agent.advance(self.last.action, self.world.step(self.last.action))
        return self.last

    def finish(self, limit=200):
        """The first key of each action up to the end, with '-' for none."""
        while self.tick().status == "running":
            assert self.agent.tick < limit
        return " ".join(next(iter(action), "-") for action in self.world.applied)

    def changes(self):
        return [(self.spec.nodes[number].name, *rest) for number, *rest in self.last.changes]


def record(spec, world=None, seed=7, name="test", **options):
    """Play one episode, and give the path of its log."""
    recorder = Recorder(name, **options)
    try:
        play(spec, world or TinyWorld(), seed, Models(), [recorder])
    finally:
        recorder.close(60)
    return recorder.path
