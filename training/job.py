"""What a kind of training gives the job runner, and what it gets from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

import msgspec

from agentd.base.lookup import Registry
from agentd.models.package import Package


class Gate(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The play by which a candidate is compared with the version in use."""

    tree: str
    set: dict[str, Any] = {}
    """The tree's parameters."""
    world: str | None = None
    """An endpoint. By default the simulator runs in the job's own processes."""
    seeds: str | None = None
    """By default there are 20, and more while the answer is in doubt."""
    measure: str = "success"
    """`success`, an item whose final count is compared, or a number in the result's details."""
    margin: Annotated[float, msgspec.Meta(ge=0)] | None = 0.0
    """How far the candidate's mean may fall below the other's. None allows whatever noise can explain."""
    shipped: bool = True
    """Also play every shipped tree that needs the model, in the simulator."""


# As shipped, the building trees hand over to the planner, which finishes however bad the network is.
BUILDER_ALONE = Gate(tree="build_floor_plan.yaml", set={"policy": "dqn"}, measure="completeness", margin=None)


@dataclass(frozen=True, kw_only=True)
class Context:
    """The settings that all kinds of job share."""

    seed: int = 0
    device: str = "cpu"
    threads: int = 1
    """How many cores to use. The runner has already told torch, and seeded it."""
    start: Package | None = None
    """The version to start from: `start.tensors()` and `start.manifest.settings`."""
    demos: Path | None = None
    world: str | None = None
    """The endpoint of a world for self-play."""


@dataclass(frozen=True)
class Progress:
    """The outcome of one unit of work."""

    metrics: Mapping[str, float]
    """One row of metrics.csv. Rows need not have the same keys."""
    lesson: int = 0
    """How many lessons are passed. Plots mark each change, and a sweep's round ends at one."""
    stage: str = ""
    """A word or two for the progress bar."""
    state: Literal["training", "finished", "failed"] = "training"
    """`finished` and `failed` (a lesson was not passed by its cap) end training before the budget does."""


@dataclass(frozen=True)
class Trained:
    tensors: Mapping[str, Any]
    """Numpy arrays or a torch `state_dict()`."""
    settings: Mapping[str, Any]
    """What the model kind's `load` gets beside the tensors."""
    report: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that are printed, and kept as the manifest's scores."""


class Trainer(Protocol):
    def advance(self, spent: float) -> Progress:
        """Do a second or so of work. `spent` is the share of the budget used, from 0 to 1, for schedules."""

    def save(self, folder: Path) -> None:
        """Write what `restore` needs into an empty folder. The runner makes that atomic."""

    def restore(self, folder: Path) -> None:
        """Carry on from `save`. Called at most once, before the first `advance`."""

    def result(self) -> Trained:
        """The model as it is now."""


@dataclass(frozen=True, kw_only=True)
class JobKind:
    model: str
    """The name under which results are published."""
    settings: type[msgspec.Struct]
    """Every field has a default. A config's `settings` and `--set` change them."""
    trainer: Callable[[Any, Context], Trainer]
    """Called with the settings. A trainer that has a `close()` method gets it called at the end."""
    gate: Gate
    minutes: float
    """The default budget."""
    sources: tuple[Literal["demos", "world"], ...] = ()
    """Which of `--demos` and `--world` it can learn from."""
    lessons: bool = False
    """Whether it has a curriculum. Without one, a sweep's rounds are equal shares of the budget."""
    uses_torch: bool = True
    """Whether the runner should check the device, seed torch and set its thread count."""


JOB_KINDS = Registry[JobKind](
    "kind of job",
    {"survival": "agentd.training.survival.trainer:JOB", "builder": "agentd.training.builder.trainer:JOB"},
)


def register_job(name: str, kind: JobKind) -> None:
    """For plugins: make `agentd train NAME` and sweeps run this kind of job."""
    JOB_KINDS.added[name] = kind
