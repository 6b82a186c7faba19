"""`agentd train builder`: double Q-learning through a curriculum, with or without the planner as teacher."""

import copy
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from agentd.base.errors import InputError
from agentd.models.builder.model import Design, q_values
from agentd.models.package import Package
from agentd.training.builder.lessons import EpisodeScore, LessonInProgress
from agentd.training.builder.settings import Settings
from agentd.training.job import BUILDER_ALONE, Context, JobKind, Progress, Trained
from agentd.worlds.building.kernels.batch import RUNNING

_WORK_PER_ADVANCE = 15_000
"""In samples, where an update's fixed cost counts as `_UPDATE_COST` of them."""
_UPDATE_COST = 30
_BF16_BATCH = 64
"""Below this batch size, casting costs more than it saves."""
_ACTIVATIONS = {"elu": nn.ELU, "relu": nn.ReLU, "tanh": nn.Tanh}


class QNetwork(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.senses = design.senses
        self.activate = _ACTIVATIONS[design.network.activation]()
        self.convolutions = nn.ModuleList(
            nn.Conv3d(shape[-1], layer.filters, layer.kernel) for layer, shape in design.convolutions()
        )
        self.stacks: Any = nn.ModuleDict()
        for name, sizes in design.stacks().items():
            self.stacks[name] = nn.ModuleList(nn.Linear(*widths) for widths in pairwise(sizes))

    def forward(self, observations: Tensor) -> Tensor:
        window, coarse = observations.split([self.senses.window_size, self.senses.map_size], dim=1)
        window = window.reshape(-1, *self.senses.window_shape).permute(0, 4, 1, 2, 3)
        for convolution in self.convolutions:
            window = self.activate(convolution(window))
        window = window.permute(0, 2, 3, 4, 1).flatten(1)
        return cast(Tensor, q_values(window, coarse, self.stacks, self.activate, torch.cat, Tensor.float))


class Transitions(NamedTuple):
    """Observations are packed eight to a byte."""

    observations: NDArray[np.uint8]
    allowed: NDArray[np.bool_]
    actions: NDArray[np.int64]
    demonstrated: NDArray[np.int64]
    """-1 where the teacher has no answer."""
    rewards: NDArray[np.float32]
    terminal: NDArray[np.bool_]
    next_observations: NDArray[np.uint8]
    next_allowed: NDArray[np.bool_]


class ReplayBuffer:
    """A ring of recent steps."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._added = 0
        self._columns: list[NDArray[Any]] = []

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, steps: Transitions, keep: NDArray[np.bool_]) -> None:
        parts: list[NDArray[Any]] = [*map(np.asarray, steps)]
        if not self._columns:
            self._columns = [np.zeros((self._capacity, *part.shape[1:]), part.dtype) for part in parts]
        rows = (self._added + np.arange(np.count_nonzero(keep))) % self._capacity
        for column, part in zip(self._columns, parts, strict=True):
            column[rows] = part[keep]
        self._added += len(rows)

    def sample(self, count: int, random: np.random.Generator) -> Transitions:
        rows = random.integers(len(self), size=count)
        return Transitions(*(column[rows] for column in self._columns))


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
        self._design = Design(settings.senses, settings.network, settings.senses.spell_out())
        self._device = torch.device(context.device)
        self._random = np.random.default_rng(context.seed)
        self._online = QNetwork(self._design).to(self._device)
        if context.start:
            self._start_from(context.start)
        self._frozen = copy.deepcopy(self._online).requires_grad_(False)
        self._adam = torch.optim.Adam(self._online.parameters(), fused=True)
        has_bf16 = self._device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        self._dtype = torch.bfloat16 if has_bf16 and settings.learning.batch >= _BF16_BATCH else torch.float32
        self._replay = ReplayBuffer(settings.learning.replay)
        self._updates = self._passed = 0
        self._lesson = self._lesson_due()

    def advance(self, spent: float) -> Progress:
        learning, lesson = self._settings.learning, self._lesson
        self._adam.param_groups[0]["lr"] = learning.rate + (learning.final_rate - learning.rate) * spent
        episodes: list[EpisodeScore] = []
        losses = []
        for _ in range(_WORK_PER_ADVANCE // (learning.batch + _UPDATE_COST) + 1):
            episodes += self._play()
            losses.append(self._learn())
            if lesson.passed or lesson.failed:
                break
        metrics = {"loss": float(np.mean(losses)), "epsilon": lesson.epsilon}
        if episodes:
            means = np.mean(episodes, axis=0).tolist()
            metrics |= zip(EpisodeScore._fields, means, strict=True)
        stage = f"lesson {self._passed + 1}"
        state: Literal["training", "finished", "failed"] = "failed" if lesson.failed else "training"
        if lesson.passed:
            self._passed += 1
            self._lesson = self._lesson_due()
            state = "finished" if self._passed == len(self._settings.lessons) else state
        return Progress(metrics, self._passed, stage, state)

    def save(self, folder: Path) -> None:
        """Replay and unfinished episodes are left out: they fill again within seconds."""
        lesson = self._lesson
        counts = self._updates, self._passed, lesson.episodes, lesson.streak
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
        self._lesson = self._lesson_due()
        self._lesson.episodes, self._lesson.streak = counts[2:]

    def result(self) -> Trained:
        report = {"lessons_passed": self._passed, "steps": self._updates * self._settings.learning.sites}
        return Trained(self._online.state_dict(), msgspec.to_builtins(self._design), report)

    def _start_from(self, start: Package) -> None:
        design = msgspec.convert(start.manifest.settings, Design)
        if Design(design.senses, design.network, design.trained_names()) != self._design:
            raise InputError("the version to start from has other `senses`, `network` or names than this job")
        self._online.load_state_dict({key: torch.tensor(array) for key, array in start.tensors().items()})

    def _lesson_due(self) -> LessonInProgress:
        lessons = self._settings.lessons
        return LessonInProgress(lessons[min(self._passed, len(lessons) - 1)], self._settings, self._random)

    @torch.no_grad()
    def _play(self) -> list[EpisodeScore]:
        """One step on every site."""
        lesson, teacher, random = self._lesson, self._settings.teacher, self._random
        observations, allowed = lesson.gather("observations"), lesson.gather("allowed")
        count = len(allowed)
        values = self._values(self._online, observations).cpu()
        actions = np.where(allowed, values.numpy(), -np.inf).argmax(axis=1)
        demonstrated, keep = np.full(count, -1), np.ones(count, np.bool_)
        if teacher.weight:
            demonstrated = lesson.demonstrations()
            tensors = torch.tensor(allowed), torch.tensor(demonstrated)
            shortfall = margin_shortfall(values, *tensors, teacher.margin)
            keep = (shortfall.numpy() > 0) | (random.random(count) < teacher.keep_mastered)
        at_random = (random.random(allowed.shape) * allowed).argmax(axis=1)
        actions = np.where(random.random(count) < lesson.epsilon, at_random, actions)
        lesson.step(actions)
        steps = Transitions(
            np.packbits(observations, axis=1),
            allowed,
            actions,
            demonstrated,
            lesson.gather("rewards"),
            lesson.gather("outcomes") != RUNNING,
            np.packbits(lesson.gather("observations"), axis=1),
            lesson.gather("allowed"),
        )
        self._replay.add(steps, keep | (len(self._replay) == 0))
        return lesson.renew()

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
            loss += teacher.weight * margin_shortfall(values, allowed, demonstrated, teacher.margin).mean()
        self._adam.zero_grad()
        loss.backward()
        self._adam.step()
        self._updates += 1
        if self._updates % learning.refresh == 0:
            self._frozen.load_state_dict(self._online.state_dict())
        return loss.item()

    def _unpacked(self, packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return np.unpackbits(packed, axis=1, count=self._settings.senses.size)

    def _values(self, network: QNetwork, observations: NDArray[np.uint8]) -> Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            return network.forward(torch.from_numpy(observations).to(self._device, self._dtype))


JOB = JobKind(
    model="builder", settings=Settings, trainer=BuilderTrainer, gate=BUILDER_ALONE, minutes=10, lessons=True
)
