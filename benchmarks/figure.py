"""One row of the benchmark table."""

from dataclasses import dataclass
from importlib import import_module


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        too_high = self.at_most is not None and self.value > self.at_most
        return not (too_low or too_high)

    def row(self) -> str:
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{words} {bound:,g}" for words, bound in bounds.items() if bound is not None)
        return f"| {self.name} | {value} {self.unit} | {target}{'' if self.met else ' (**not met**)'} |"


def figures_of(module: str) -> list[Figure]:
    return getattr(import_module(f"benchmarks.{module}"), "measure", list)()
