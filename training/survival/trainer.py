"""`agentd train survival`: first the visual model, then the inventory model on top of it."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import torch

from agentd.base.errors import InputError
from agentd.models.survival.inventory import InventoryDynamics
from agentd.models.survival.model import SurvivalModel, names_in, settings_for
from agentd.models.survival.names import RELEASED
from agentd.runtime.builds import TrialWorld
from agentd.training.demos.reader import Demos
from agentd.training.job import Context, Gate, JobKind, Progress, Trained
from agentd.training.survival import inventory_fit
from agentd.training.survival.demonstrations import DemoExamples
from agentd.training.survival.inventory_fit import CommandTrial, fit_inventory, inventory_report
from agentd.training.survival.self_play import TASK, SelfPlay, with_names_of
from agentd.training.survival.torch_model import TorchNetwork
from agentd.training.survival.vision import VisionLearner, vision_report
from agentd.worlds.protocol import Positive
from agentd.worlds.sim.survival_world import SurvivalWorld

BATCHES_PER_STEP, EPISODES_PER_STEP = 25, 10
VISION_SHARE = 0.95
FINE_TUNING_RATE = 1e-3
FROM_NOTHING_RATE = 3e-3


class Settings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    vision: bool = True
    """Train the encoder, the perception head, the predictor, the centroid and the proposal policy."""
    inventory: bool = True
    """Train the inventory dynamics."""
    forget_inventory: bool = False
    """Learn them from nothing, even with --from."""
    learning_rate: Annotated[float, msgspec.Meta(gt=0)] | None = None
    self_play: bool | None = None
    """By default there is self-play, unless there are demonstrations and no --world."""
    episodes: Positive = 600
    """Of self-play."""
    negatives: bool = True
    """Add synthetic failures to the crafts in demonstrations."""


class SurvivalTrainer:
    def __init__(self, settings: Settings, context: Context) -> None:
        if not (settings.vision or settings.inventory):
            raise InputError("with vision=false and inventory=false there is nothing to train")
        if not (settings.vision or context.start):
            raise InputError("vision=false keeps the encoder as it is, so it needs --from VERSION")
        self._settings, self._context = settings, context
        self._random = np.random.default_rng([context.seed, torch.initial_seed()])
        self._network = TorchNetwork().to(context.device)
        self._world = TrialWorld(context.world) if context.world else SurvivalWorld()
        known = InventoryDynamics.untrained(RELEASED.changed(items=(), commands=()))
        if context.start:
            tensors, names = context.start.tensors(), names_in(context.start.manifest.settings)
            self._network.load(tensors, names)
            known = known if settings.forget_inventory else InventoryDynamics.load(tensors, names)
        names = known.names.with_current_tables()
        if settings.inventory:
            names = with_names_of(self._world.hello().for_task(TASK), names)
        self._inventory = self._first_inventory = known.renamed(names)
        counted = sorted({"log", *names.items})
        self._demos = DemoExamples(Demos(context.demos, counted), self._random) if context.demos else None
        rate = settings.learning_rate or (FINE_TUNING_RATE if context.start else FROM_NOTHING_RATE)
        self._vision = VisionLearner(self._network, self._random, rate, self._demos)
        self._trials: list[CommandTrial] = []
        self._fitted_on = self._episodes = 0
        self._demos_read = self._demos is None
        self._new_trials = self._gather_trials()  # It starts at the first `next`, with the trained encoder.

    def advance(self, spent: float) -> Progress:
        share = VISION_SHARE if self._settings.inventory else 1
        if self._settings.vision and spent < share:
            rows = [self._vision.learn(spent / share) for _ in range(BATCHES_PER_STEP)]
            means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
            return Progress(means, stage="vision")
        trials = next(self._new_trials, None)
        self._trials += trials or []
        if trials is None or len(self._trials) > 3 * self._fitted_on:
            self._fit()
        metrics = {"trials": len(self._trials), **inventory_report(self._inventory, self._trials)}
        return Progress(metrics, stage="inventory", state="finished" if trials is None else "training")

    def save(self, folder: Path) -> None:
        state = {
            "network": self._network.state_dict(),
            "optimiser": self._vision.optimiser.state_dict(),
            "trials": list(map(tuple, self._trials)) if self._demos_read else [],
            "episodes": self._episodes,
            "demos_read": self._demos_read,
            "model": settings_for(self._inventory.names),
        }
        torch.save(state, saved := BytesIO())  # Its own writer hides a full disk.
        (folder / "trainer.pt").write_bytes(saved.getbuffer())

    def restore(self, folder: Path) -> None:
        state = torch.load(folder / "trainer.pt", self._context.device, weights_only=True)
        names = names_in(state.get("model", {}))
        self._network.load({name: tensor.cpu().numpy() for name, tensor in state["network"].items()}, names)
        if names != names.with_current_tables():
            return  # Another release wrote it, and only the weights can be read by name.
        self._vision.optimiser.load_state_dict(state["optimiser"])
        # The job keeps the items that it began with, whatever the world has now.
        self._inventory = self._first_inventory = self._first_inventory.renamed(names)
        self._trials = [CommandTrial(*trial) for trial in state["trials"]]
        self._episodes, self._demos_read = state["episodes"], state["demos_read"]

    def result(self) -> Trained:
        self._fit()
        report: dict[str, Any] = inventory_report(self._inventory, self._trials)
        if self._settings.vision:
            report |= vision_report(self._network.eval(), self._vision.unseen_pairs())
            self._network.train()
        return Trained(*self._model(), report | (self._demos.report() if self._demos else {}))

    def close(self) -> None:
        self._world.close()

    def _gather_trials(self) -> Iterator[list[CommandTrial]]:
        settings, names, model = self._settings, self._inventory.names, SurvivalModel(*self._model())
        if self._demos and not self._demos_read:
            for trials in self._demos.trials(model):
                yield inventory_fit.with_synthetic_negatives(trials, names) if settings.negatives else trials
            self._demos_read = True
        by_default = self._context.world or not self._demos
        if not (by_default if settings.self_play is None else settings.self_play):
            return
        player = SelfPlay(self._world, names, self._random)
        while self._episodes < settings.episodes:
            model.inventory = self._inventory
            self._episodes += EPISODES_PER_STEP
            yield [trial for _ in range(EPISODES_PER_STEP) for trial in player.episode(model)]

    def _fit(self) -> None:
        if len(self._trials) > self._fitted_on:
            self._inventory = fit_inventory(self._trials, self._first_inventory)
            self._fitted_on = len(self._trials)

    def _model(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its tensors and its settings. A visual model that is not trained keeps the names that it had."""
        tensors, names, start = self._network.tensors(), self._inventory.names, self._context.start
        if start and not self._settings.vision:
            own = {"items": names.items, "commands": names.commands, "stations": names.stations}
            tensors, names = start.tensors(), names_in(start.manifest.settings).changed(**own)
        return {**tensors, **self._inventory.tensors()}, settings_for(names)


JOB = JobKind(
    model="survival",
    settings=Settings,
    trainer=SurvivalTrainer,
    gate=Gate(tree="craft_pickaxe.yaml", margin=None),
    minutes=30,
    sources=("demos", "world"),
)
