"""A plugin with the smallest model, skill and job: one number that training turns up."""

import os
import time

import msgspec
import numpy as np

from agentd.models.kinds import ModelKind, register_model
from agentd.skills.registry import Failed, skill
from agentd.training.job import Gate, JobKind, Progress, Trained, register_job

register_model(ModelKind("dial", lambda tensors, _: tensors["level"].reshape(1), lambda level: 1 / level))


@skill(models=("dial",))
def reach(agent, sleep: float = 0.0):
    """Succeeds if the dial is above a number between 0 and 1 that depends on the first frame."""
    needed = int(agent.frame.sum()) % 100 / 100 if "pov" in agent.obs else 0.5
    time.sleep(sleep)
    yield {}
    level = agent.results["level"] = agent.model("dial")[0]
    if level <= needed:
        raise Failed(f"needed {needed:.2f}")


class Settings(msgspec.Struct):
    gain: float = 0.1
    sleep: float = 0.0
    lessons: list[float] = msgspec.field(default_factory=lambda: [0.25, 0.55, 0.85])
    cap: int = 1000
    crash: str = "never"


class DialTrainer:
    def __init__(self, settings, context):
        self.settings = settings
        self.level = context.start.tensors()["level"].copy() if context.start else np.array([0.01])
        self.steps = 0

    def advance(self, spent):
        time.sleep(self.settings.sleep)
        if self.settings.crash == "raise":
            raise ZeroDivisionError("a bad config")
        if str(self.steps) == os.environ.get("DIAL_DIES_AT"):
            os._exit(9)
        self.steps += 1
        self.level += np.nan if self.settings.crash == "diverge" else self.settings.gain
        lesson = int(sum(self.level[0] > mark for mark in self.settings.lessons))
        finished = self.settings.lessons and lesson == len(self.settings.lessons)
        state = "finished" if finished else "failed" if self.steps >= self.settings.cap else "training"
        return Progress({"level": self.level[0], "spent": spent}, lesson, "turning", state)

    def save(self, folder):
        np.savez(folder / "dial.npz", level=self.level, steps=self.steps)

    def restore(self, folder):
        with np.load(folder / "dial.npz") as saved:
            self.level, self.steps = saved["level"], int(saved["steps"])

    def result(self):
        return Trained({"level": self.level}, {}, {"level": self.level[0]})


TREE = "dial.yaml"
for name, lessons in {"dial": True, "plain_dial": False}.items():
    gate = Gate(tree=TREE, set={"task.name": "build"}, seeds="0:4", measure="level")
    job = JobKind(
        model="dial",
        settings=Settings,
        trainer=DialTrainer,
        gate=gate,
        minutes=1,
        lessons=lessons,
        uses_torch=False,
    )
    register_job(name, job)
