"""A tree with everything that it needs to start. Making one can be slow, so a thread does it."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Thread

from agentd.models.provider import Models, Selection
from agentd.trees.checks import models_needed, task_for
from agentd.trees.spec import TreeSpec
from agentd.worlds.protocol import Capabilities, Task


@dataclass(frozen=True)
class Plan:
    spec: TreeSpec
    models: Selection
    world: Capabilities | None
    """The world that it was checked against, if one had answered."""
    task: Task

    def misfit(self, current: Task) -> str | None:
        """Why the tree cannot take over an episode of the `current` task."""
        wanted = self.task
        # A survival tree can play in any of the survival tasks, but the other two add what their trees need.
        if wanted.name != current.name and (current.name == "build" or wanted.name in ("build", "homestead")):
            return f"the tree needs the task '{wanted.name}', and this episode's is '{current.name}'"
        if wanted.size and any(map(int.__gt__, wanted.size, current.size or (0, 0, 0))):
            return f"the tree needs a site of size {wanted.size}, and this episode's is {current.size}"
        return None


def start_planning(read: Callable[[], TreeSpec], models: Models, world: Capabilities | None) -> Future[Plan]:
    future: Future[Plan] = Future()

    def plan() -> None:
        try:
            spec = read()
            task = task_for(spec, world) if world else spec.task
            future.set_result(Plan(spec, models.prepare(models_needed(spec), spec.pins), world, task))
        except Exception as error:
            future.set_exception(error)

    # Unlike an executor's thread, this one does not hold up the end of the process.
    Thread(target=plan, name="planning", daemon=True).start()
    return future
