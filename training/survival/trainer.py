"""`agentd train survival`: first the visual model, then the inventory model on top of it."""

from collections.abc import Iterator
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import torch

from agentd.base.errors import InputError
from agentd.models.survival.inventory import InventoryDynamics
from agentd.models.survival.model import SETTINGS, SurvivalModel
from agentd.training.demos.reader import Demos
from agentd.training.job import Context, Gate, JobKind, Progress, Trained
from agentd.training.survival.demo_lessons import DemoLessons
from agentd.training.survival.inventory_fit import Trial, fit_inventory, with_synthetic_negatives
from agentd.training.survival.report import inventory_report, vision_report
from agentd.training.survival.self_play import SelfPlay
from agentd.training.survival.torch_network import TorchNetwork
from agentd.training.survival.vision import VisionLearner
from agentd.worlds.protocol import Positive
from agentd.worlds.sim.survival_world import SurvivalWorld
from agentd.worlds.wire.client import RemoteWorld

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
        self._first_inventory = InventoryDynamics.untrained()
        if context.start:
            tensors = context.start.tensors()
            self._network.load_state_dict(
                {name: torch.tensor(tensors[name]) for name in self._network.state_dict()}
            )
            if not settings.forget_inventory:
                self._first_inventory = InventoryDynamics.load(tensors)
        self._inventory = self._first_inventory
        self._demos = DemoLessons(Demos(context.demos), self._random) if context.demos else None
        rate = settings.learning_rate or (FINE_TUNING_RATE if context.start else FROM_NOTHING_RATE)
        self._vision = VisionLearner(self._network, self._random, rate, self._demos)
        self._world = RemoteWorld(context.world) if context.world else SurvivalWorld()
        self._trials: list[Trial] = []
        self._fitted_on = self._episodes = 0
        self._demos_read = self._demos is None

    def advance(self, spent: float) -> Progress:
        share = VISION_SHARE if self._settings.inventory else 1
        if self._settings.vision and spent < share:
            rows = [self._vision.learn(spent / share) for _ in range(BATCHES_PER_STEP)]
            return Progress(
                {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}, stage="vision"
            )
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
        }
        torch.save(state, saved := BytesIO())  # Its own writer hides a full disk.
        (folder / "trainer.pt").write_bytes(saved.getbuffer())

    def restore(self, folder: Path) -> None:
        state = torch.load(folder / "trainer.pt", self._context.device, weights_only=True)
        self._network.load_state_dict(state["network"])
        self._vision.optimiser.load_state_dict(state["optimiser"])
        self._trials = [Trial(*trial) for trial in state["trials"]]
        self._episodes, self._demos_read = state["episodes"], state["demos_read"]

    def result(self) -> Trained:
        self._fit()
        report: dict[str, Any] = inventory_report(self._inventory, self._trials)
        if self._settings.vision:
            report |= vision_report(self._network.eval(), self._vision.unseen_pairs())
            self._network.train()
        return Trained(self._tensors(), SETTINGS, report | (self._demos.report() if self._demos else {}))

    def close(self) -> None:
        self._world.close()

    @cached_property
    def _new_trials(self) -> Iterator[list[Trial]]:
        return self._gather_trials()

    def _gather_trials(self) -> Iterator[list[Trial]]:
        settings, model = self._settings, SurvivalModel(self._tensors())
        if self._demos and not self._demos_read:
            for trials in self._demos.trials(model):
                yield with_synthetic_negatives(trials) if settings.negatives else trials
            self._demos_read = True
        wanted = (
            bool(self._context.world or not self._demos) if settings.self_play is None else settings.self_play
        )
        player = SelfPlay(self._world, self._random)
        while wanted and self._episodes < settings.episodes:
            model.inventory = self._inventory
            self._episodes += EPISODES_PER_STEP
            yield [trial for _ in range(EPISODES_PER_STEP) for trial in player.episode(model)]

    def _fit(self) -> None:
        if len(self._trials) > self._fitted_on:
            self._inventory = fit_inventory(self._trials, self._first_inventory)
            self._fitted_on = len(self._trials)

    def _tensors(self) -> dict[str, Any]:
        weights = {name: tensor.cpu().numpy() for name, tensor in self._network.state_dict().items()}
        return {**weights, **self._inventory.tensors()}


JOB = JobKind(
    model="survival",
    settings=Settings,
    trainer=SurvivalTrainer,
    gate=Gate(tree="craft_pickaxe.yaml", margin=None),
    minutes=30,
    sources=("demos", "world"),
)
