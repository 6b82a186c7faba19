"""A tree with everything that it needs to start. Making one can be slow, so a thread does it."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Thread

from agentd.base.errors import InputError
from agentd.models.provider import Models, Selection
from agentd.trees.checks import models_needed, task_for, unmet_needs
from agentd.trees.spec import TreeSpec
from agentd.worlds.protocol import Capabilities, Task


@dataclass(frozen=True)
class PreparedTree:
    spec: TreeSpec
    models: Selection
    world: Capabilities | None
    """The world that it was checked against, if one had answered."""
    task: Task

    def misfit(self, world: Capabilities, current: Task) -> str | None:
        """Why the tree cannot take over an episode of the `current` task."""
        wanted = self.task
        try:
            fits = wanted.name == current.name or not (
                world.for_task(wanted.name).gives_site != world.for_task(current.name).gives_site
                or unmet_needs(self.spec, world, current.name)
            )
        except InputError:  # It names an item that the current task lacks.
            fits = False
        if not fits:
            return f"the tree needs the task '{wanted.name}', and this episode's is '{current.name}'"
        if wanted.size and any(map(int.__gt__, wanted.size, current.size or (0, 0, 0))):
            return f"the tree needs a site of size {wanted.size}, and this episode's is {current.size}"
        return None


def start_preparing(
    read: Callable[[], TreeSpec], models: Models, world: Capabilities | None
) -> Future[PreparedTree]:
    future: Future[PreparedTree] = Future()

    def prepare() -> None:
        try:
            spec = read()
            task = task_for(spec, world) if world else spec.task
            future.set_result(PreparedTree(spec, models.prepare(models_needed(spec), spec.pins), world, task))
        except Exception as error:
            future.set_exception(error)

    # Unlike an executor's thread, this one does not hold up the end of the process.
    Thread(target=prepare, name="preparing", daemon=True).start()
    return future
