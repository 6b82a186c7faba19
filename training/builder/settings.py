"""Everything that a builder's config file can set. The defaults made the shipped weights."""

from typing import Annotated, Literal

import msgspec

from agentd.models.builder.model import Design, Layout
from agentd.worlds.building.kernels.batch import Rewards, Senses
from agentd.worlds.building.verbs import DEFAULT_PLACE_DEPTH, DEFAULT_SIZE
from agentd.worlds.protocol import Positive

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Amount = Annotated[float, msgspec.Meta(ge=0)]
Side = Annotated[int, msgspec.Meta(ge=3, le=64)]


class Lesson(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    blueprints: Literal["scattered", "floor_plan"]
    sizes: Annotated[tuple[tuple[Side, Side, Side], ...], msgspec.Meta(min_length=1)] = (DEFAULT_SIZE,)
    """The sites are shared out evenly among these sizes."""
    layers: Annotated[tuple[Positive, ...], msgspec.Meta(min_length=1)] = (2,)
    """Each floor plan draws one of these."""
    blocks: Positive = 10
    """How many are scattered."""
    materials: Positive = 1
    random_start: bool = False
    max_steps: Positive = 10_000
    patience: Positive = 10_000
    """An episode is cut short after this many steps without a correct block."""
    target: float = 0.0
    target_share: Share = 0.0
    """An episode succeeds if its reward reaches `target` plus this share of the reward for all its blocks."""
    successes: Positive | None = 15
    """So many in a row pass the lesson. Without a number it lasts until the budget is spent."""
    cap: Positive = 4000
    """The episodes over which epsilon falls, and after which the lesson is failed."""

    def __post_init__(self) -> None:
        for x, y, z in self.sizes:
            if self.blueprints == "floor_plan" and max(self.layers) > y:
                raise ValueError(f"{max(self.layers)} layers do not fit on a site {y} high")
            if self.blueprints == "scattered" and self.blocks > (x - 2) * (z - 2):
                raise ValueError(f"{self.blocks} blocks do not fit on a site of {x} x {z}")


class Learning(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    discount: Share = 0.9
    rate: Amount = 0.001
    final_rate: Amount = 0.00002
    """Adam's rate moves to this in a straight line over the budget."""
    double: bool = True
    """The online network picks the next action, and the frozen one values it."""
    refresh: Positive = 200
    """Updates between copies to the frozen network."""
    sites: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 256
    """Each update follows one step on each of so many sites."""
    batch: Annotated[int, msgspec.Meta(ge=1, le=65_536)] = 256
    replay: Annotated[int, msgspec.Meta(ge=1, le=10_000_000)] = 200_000
    epsilon: tuple[Share, Share] = (0.05, 0.01)
    """At a lesson's start and at its cap."""


class Teacher(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The planner's action in each state that play reaches. It shapes the loss, and is never an input."""

    weight: Amount = 1.0
    """Of the loss that holds the planner's action `margin` above the others. 0 trains without a teacher."""
    margin: Amount = 0.5
    keep_mastered: Share = 0.1
    """The share of steps kept for replay among those in which the margin already holds."""


_LESSONS = (
    Lesson(
        blueprints="scattered", random_start=True, max_steps=150, patience=30, target_share=0.8, cap=20_000
    ),
    Lesson(blueprints="floor_plan", layers=(2,), patience=50, target_share=0.8),
    Lesson(blueprints="floor_plan", layers=(4,), patience=50, target_share=0.8),
    Lesson(
        blueprints="floor_plan",
        sizes=((16, 8, 16), (10, 8, 10), (16, 8, 16), (24, 8, 24), (13, 8, 19)),
        layers=(2, 3, 4, 4, 4, 5),
        patience=70,
        successes=None,
    ),
)


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    senses: Senses = Senses()
    network: Layout = Layout()
    rewards: Rewards = Rewards(distance=0, facing=0, correct=0.2, extra=-0.2)
    learning: Learning = Learning()
    teacher: Teacher = Teacher()
    lessons: Annotated[tuple[Lesson, ...], msgspec.Meta(min_length=1)] = _LESSONS
    place_depth: Positive = DEFAULT_PLACE_DEPTH

    def __post_init__(self) -> None:
        Design(self.senses, self.network)
