"""`agentd train builder`: double Q-learning through a curriculum, with or without the planner as teacher."""

import copy
from dataclasses import astuple
from io import BytesIO
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from agentd.base.errors import InputError
from agentd.models.builder.model import Design
from agentd.training.builder.course import Course, Episode
from agentd.training.builder.network import QNetwork
from agentd.training.builder.replay import Replay, Steps
from agentd.training.builder.settings import Settings
from agentd.training.job import BUILDER_ALONE, Context, JobKind, Progress, Trained
from agentd.worlds.building.kernels.learning import RUNNING

_WORK_PER_ADVANCE = 15_000
"""In samples, where an update's fixed cost counts as `_UPDATE_COST` of them."""
_UPDATE_COST = 30
_BF16_BATCH = 64
"""Below this batch size, casting costs more than it saves."""


def q_targets(
    rewards: Tensor, terminal: Tensor, choosing: Tensor, valuing: Tensor, allowed: Tensor, discount: float
) -> Tensor:
    """The next action is the best allowed one by `choosing`, and is worth what `valuing` says."""
    best = choosing.masked_fill(~allowed, -torch.inf).argmax(dim=1, keepdim=True)
    return rewards + discount * valuing.gather(1, best)[:, 0] * ~terminal


def margin_shortfall(values: Tensor, allowed: Tensor, demonstrated: Tensor, margin: float) -> Tensor:
    """How far each demonstrated action is from standing `margin` above every other allowed one."""
    shown = demonstrated.clamp(min=0)[:, None]
    own = values.gather(1, shown)
    rivals = (values + margin).masked_fill(~allowed, -torch.inf).scatter(1, shown, own)
    return (rivals.amax(dim=1) - own[:, 0]) * (demonstrated >= 0)


class BuilderTrainer:
    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings = settings
        self._design = Design(settings.senses, settings.network)
        self._device = torch.device(context.device)
        self._random = np.random.default_rng(context.seed)
        self._online = QNetwork(self._design).to(self._device)
        if context.start:
            if msgspec.convert(context.start.manifest.settings, Design) != self._design:
                raise InputError(
                    "the version to start from has other `senses` or another `network` than this job"
                )
            self._online.load_state_dict(
                {key: torch.tensor(array) for key, array in context.start.tensors().items()}
            )
        self._frozen = copy.deepcopy(self._online).requires_grad_(False)
        self._adam = torch.optim.Adam(self._online.parameters(), fused=True)
        has_bf16 = self._device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        self._dtype = torch.bfloat16 if has_bf16 and settings.learning.batch >= _BF16_BATCH else torch.float32
        self._replay = Replay(settings.learning.replay)
        self._updates = self._passed = 0
        self._course = self._lesson_due()

    def advance(self, spent: float) -> Progress:
        learning, course = self._settings.learning, self._course
        self._adam.param_groups[0]["lr"] = learning.rate + (learning.final_rate - learning.rate) * spent
        episodes: list[Episode] = []
        losses = []
        for _ in range(_WORK_PER_ADVANCE // (learning.batch + _UPDATE_COST) + 1):
            episodes += self._play()
            losses.append(self._learn())
            if course.passed or course.failed:
                break
        metrics = {"loss": float(np.mean(losses)), "epsilon": course.epsilon}
        if episodes:
            means = np.mean([astuple(episode) for episode in episodes], axis=0).tolist()
            metrics |= zip(("reward", "length", "completeness", "success"), means, strict=True)
        stage = f"lesson {self._passed + 1}"
        state: Literal["training", "finished", "failed"] = "failed" if course.failed else "training"
        if course.passed:
            self._passed += 1
            self._course = self._lesson_due()
            state = "finished" if self._passed == len(self._settings.lessons) else state
        return Progress(metrics, self._passed, stage, state)

    def save(self, folder: Path) -> None:
        """Replay and unfinished episodes are left out: they fill again within seconds."""
        course = self._course
        counts = self._updates, self._passed, course.episodes, course.streak
        parts = [part.state_dict() for part in (self._online, self._frozen, self._adam)]
        state = counts, parts, self._random.bit_generator.state
        torch.save(state, saved := BytesIO())  # Its own writer hides a full disk.
        (folder / "builder.pt").write_bytes(saved.getbuffer())

    def restore(self, folder: Path) -> None:
        counts, parts, random = torch.load(folder / "builder.pt", self._device, weights_only=True)
        self._online.load_state_dict(parts[0])
        self._frozen.load_state_dict(parts[1])
        self._adam.load_state_dict(parts[2])
        self._random.bit_generator.state = random
        self._updates, self._passed = counts[:2]
        self._course = self._lesson_due()
        self._course.episodes, self._course.streak = counts[2:]

    def result(self) -> Trained:
        report = {"lessons_passed": self._passed, "steps": self._updates * self._settings.learning.sites}
        return Trained(self._online.state_dict(), msgspec.to_builtins(self._design), report)

    def _lesson_due(self) -> Course:
        lessons = self._settings.lessons
        return Course(lessons[min(self._passed, len(lessons) - 1)], self._settings, self._random)

    @torch.no_grad()
    def _play(self) -> list[Episode]:
        """One step on every site."""
        course, teacher, random = self._course, self._settings.teacher, self._random
        observations, allowed = course.gather("observations"), course.gather("allowed")
        count = len(allowed)
        values = self._values(self._online, observations).cpu()
        actions = np.where(allowed, values.numpy(), -np.inf).argmax(axis=1)
        demonstrated, keep = np.full(count, -1), np.ones(count, np.bool_)
        if teacher.weight:
            demonstrated = course.demonstrations()
            shortfall = margin_shortfall(
                values, torch.tensor(allowed), torch.tensor(demonstrated), teacher.margin
            )
            keep = (shortfall.numpy() > 0) | (random.random(count) < teacher.keep_mastered)
        at_random = (random.random(allowed.shape) * allowed).argmax(axis=1)
        actions = np.where(random.random(count) < course.epsilon, at_random, actions)
        course.step(actions)
        steps = Steps(
            np.packbits(observations, axis=1),
            allowed,
            actions,
            demonstrated,
            course.gather("rewards"),
            course.gather("outcomes") != RUNNING,
            np.packbits(course.gather("observations"), axis=1),
            course.gather("allowed"),
        )
        self._replay.add(steps, keep | (len(self._replay) == 0))
        return course.renew()

    def _learn(self) -> float:
        learning, teacher = self._settings.learning, self._settings.teacher
        steps = self._replay.sample(learning.batch, self._random)
        allowed, actions, demonstrated, rewards, terminal, next_allowed = (
            torch.from_numpy(part).to(self._device) for part in (*steps[1:6], steps.next_allowed)
        )
        with torch.no_grad():
            following = self._unpacked(steps.next_observations)
            valuing = self._values(self._frozen, following)
            choosing = self._values(self._online, following) if learning.double else valuing
            targets = q_targets(rewards, terminal, choosing, valuing, next_allowed, learning.discount)
        values = self._values(self._online, self._unpacked(steps.observations))
        loss = (values.gather(1, actions[:, None])[:, 0] - targets).square().mean()
        if teacher.weight:
            loss = (
                loss + teacher.weight * margin_shortfall(values, allowed, demonstrated, teacher.margin).mean()
            )
        self._adam.zero_grad()
        loss.backward()
        self._adam.step()
        self._updates += 1
        if self._updates % learning.refresh == 0:
            self._frozen.load_state_dict(self._online.state_dict())
        return loss.item()

    def _unpacked(self, packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
        senses = self._settings.senses
        return np.unpackbits(packed, axis=1, count=senses.window_size + senses.map_size)

    def _values(self, network: QNetwork, observations: NDArray[np.uint8]) -> Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            return network.forward(torch.from_numpy(observations).to(self._device, self._dtype))


JOB = JobKind(
    model="builder",
    settings=Settings,
    trainer=BuilderTrainer,
    gate=BUILDER_ALONE,
    minutes=10,
    lessons=True,
)
