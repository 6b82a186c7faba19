"""A candidate becomes current only if it plays at least as well as the current model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec

from agentd.base.errors import AgentdError, InputError, suggest
from agentd.models.package import BadModel, Package
from agentd.models.store import Store
from agentd.runtime.events import Result
from agentd.training.evaluation.evaluate import evaluate
from agentd.training.evaluation.trial import Entrant, Trial, fixed_models, parse_seeds
from agentd.training.job import Gate
from agentd.training.records import digest
from agentd.training.workers import Workers
from agentd.trees.loader import load_tree
from agentd.worlds.survival import ITEMS
from agentd.worlds.wire.messages import world_endpoint


class Outcome(msgspec.Struct, kw_only=True):
    model: str
    version: str
    """Under which the candidate is kept, whether or not it became current."""
    published: str | None
    """The same version, if it became current."""
    reason: str
    scores: dict[str, Any]

    def __str__(self) -> str:
        name = f"{self.model}@{self.version}"
        verdict = f"Published {name}" if self.published else f"Kept {name}, but did not make it current"
        return f"{verdict}: {self.reason}"


@dataclass
class Judge:
    """Plays models of one name through a gate. A bad gate is refused here, before any training."""

    gate: Gate
    model: str
    store: Store
    plugins: Mapping[str, str]
    progress: Callable[[int, int], None] = field(default=lambda *_: None)
    """Told how many episodes have been played, and how many there are."""

    def __post_init__(self) -> None:
        try:
            self._spec = load_tree(self.gate.tree, self.gate.set)
            self._seeds = parse_seeds(self.gate.seeds)
            if self.gate.world:
                world_endpoint(self.gate.world)
            self._others = fixed_models(self._spec, [self.model], self.store)
        except InputError as error:
            raise InputError(f"the gate cannot be played: {error}") from error

    def scores(self, entrants: Sequence[Entrant], folder: Path, workers: Workers) -> list[list[float]]:
        """Each entrant's measure on each seed that all of them played."""
        trial = Trial(
            spec=self._spec,
            seeds=self._seeds,
            teams=[self._others | {self.model: entrant} for entrant in entrants],
            worlds=[self.gate.world] if self.gate.world else [],
            plugins=self.plugins,
        )
        models = [(one.version, one.package.manifest.sha256) for one in [*entrants, *self._others.values()]]
        name = f"gate-{digest([models, self._spec.to_data(), sorted(self.plugins.values())])}"
        total = len(entrants) * len(self._seeds)
        teams = evaluate(trial, folder / name, workers, lambda played, _: self.progress(played, total))
        by_seed = [{row.seed: row for row in rows if not row.world_fault} for rows in teams]
        common = [seed for seed in self._seeds if all(seed in rows for rows in by_seed)]
        if 2 * len(common) < len(self._seeds):
            raise AgentdError("the gate's world failed on most seeds; run the same command to try again")
        known = {"success", *ITEMS, *(key for rows in teams for row in rows for key in row.details)}
        if self.gate.measure not in known:
            raise InputError(
                f"unknown gate measure {self.gate.measure!r}; {suggest(self.gate.measure, known)}"
            )
        return [[self._measure(rows[seed]) for seed in common] for rows in by_seed]

    def verdict(self, candidate: Package, folder: Path, workers: Workers) -> tuple[bool, str, dict[str, Any]]:
        """Whether the candidate passes, why, and the figures."""
        version = self.store.current(self.model)
        entrants = [Entrant("candidate", candidate)]
        if version:
            try:
                self.store.load(self.model, version)
                entrants.append(Entrant(version, self.store.read(self.model, version)))
            except InputError as error:
                return True, f"the current model cannot be loaded: {error}", {}
        scores = self.scores(entrants, folder, workers)
        if self.store.current(self.model) != version:
            return self.verdict(candidate, folder, workers)
        ours, theirs = fmean(scores[0]), fmean(scores[-1])
        facts = {"tree": self._spec.name, "seeds": self.gate.seeds, "measure": self.gate.measure}
        played = f"mean {self.gate.measure} {ours:.3g} on {len(scores[0])} seeds of {self._spec.name}"
        if not version:
            return True, f"{played}; there was no current model", facts | {"candidate": ours}
        reason = f"{played}, against {theirs:.3g} for {self.model}@{version} (margin {self.gate.margin:g})"
        figures = {"candidate": ours, "current": theirs, "against": version}
        return ours + self.gate.margin >= theirs - 1e-9, reason, facts | figures

    def _measure(self, result: Result) -> float:
        if self.gate.measure == "success":
            return float(result.status == "success")
        value = result.details.get(self.gate.measure, result.inventory.get(self.gate.measure, 0))
        return float(value) if isinstance(value, int | float) else 0.0


def publish_if_good(
    candidate: Package, judge: Judge | None, store: Store, folder: Path, workers: Workers
) -> Outcome:
    """Store the candidate. It becomes current if it passes the gate, or if there is none."""
    manifest = candidate.manifest
    try:
        candidate.load()
    except BadModel as error:
        raise BadCandidate(f"training gave a model that cannot be used: {error}") from error
    passed, reason, figures = judge.verdict(candidate, folder, workers) if judge else (True, "no gate", {})
    scores = manifest.scores | ({"gate": figures} if figures else {})
    manifest = msgspec.structs.replace(manifest, scores=scores, refused=None if passed else reason)
    version = store.add(Package(manifest, candidate.weights), make_current=passed)
    published = version if passed else None
    return Outcome(model=manifest.name, version=version, published=published, reason=reason, scores=scores)


class BadCandidate(AgentdError):
    """Training diverged, or gave tensors that its own kind of model refuses."""
