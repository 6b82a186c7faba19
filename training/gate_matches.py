"""The trees that a gate plays, and the playing of one of them."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from agentd.base.errors import AgentdError, InputError, suggest
from agentd.base.files import digest
from agentd.models.store import Store
from agentd.training.evaluation.evaluate import EVALUATION_FOLDER, Row, evaluate
from agentd.training.evaluation.trial import Entrant, Team, Trial, fixed_models
from agentd.training.gate_rule import SPEED
from agentd.training.job import BUILDER_ALONE, Gate
from agentd.training.workers import Workers
from agentd.trees.checks import models_needed
from agentd.trees.document import SHIPPED, read_document, shipped_trees
from agentd.trees.loader import load_tree
from agentd.trees.spec import TreeSpec
from agentd.worlds.survival import ITEMS
from agentd.worlds.wire.messages import world_endpoint

EXAMPLES = {"blueprint": str(SHIPPED / "blueprints" / "house.yaml")}
"""What a shipped tree is given for a required parameter. One that requires any other is only a subtree."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Match:
    """One tree on which versions of `model` are compared."""

    title: str
    spec: TreeSpec
    model: str
    others: Team
    plugins: Mapping[str, str]
    measures: tuple[str, ...]
    world: str | None
    margin: float | None
    shipped: bool = False

    def key(self, entrant: Entrant) -> str:
        """All that an episode depends on, beside its seed."""
        manifests = [one.package.manifest for one in (entrant, *self.others.values())]
        weights = [(manifest.sha256, manifest.settings) for manifest in manifests]
        return digest([weights, self.spec.to_data(), self.world, sorted(self.plugins.values()), _code()])

    def play(
        self,
        entrants: Sequence[Entrant],
        seeds: Sequence[int],
        folder: Path,
        workers: Workers,
        progress: Callable[[int], None] = lambda _: None,
        known: Sequence[Row] = (),
        force: bool = False,
    ) -> list[list[Row]]:
        """Each entrant's rows, on the seeds that all of them played. They are kept inside `folder`."""
        trial = Trial(
            spec=self.spec,
            seeds=seeds,
            teams=[self.others | {self.model: entrant} for entrant in entrants],
            worlds=[self.world] if self.world else [],
            plugins=self.plugins,
        )
        versions = [one.version for one in (*entrants, *self.others.values())]
        folder /= f"gate-{digest([versions, list(map(self.key, entrants))])}"
        with EVALUATION_FOLDER.claim(folder, force):
            teams = evaluate(trial, folder, workers, lambda played, _: progress(played), known)
        by_seed = [{row.seed: row for row in rows if not row.world_fault} for rows in teams]
        common = [seed for seed in seeds if all(seed in rows for rows in by_seed)]
        if 2 * len(common) < len(seeds):
            raise AgentdError("the gate's world failed on most seeds; run the same command to try again")
        measures = {"success", *ITEMS, *(key for rows in teams for row in rows for key in row.details)}
        if self.measures[0] not in measures:
            raise InputError(
                f"unknown gate measure {self.measures[0]!r}; {suggest(self.measures[0], measures)}"
            )
        return [[rows[seed] for seed in common] for rows in by_seed]


def matches_of(gate: Gate, model: str, store: Store, plugins: Mapping[str, str]) -> list[Match]:
    """The gate's own tree, then the shipped ones."""

    def match(gate: Gate, spec: TreeSpec, measures: tuple[str, ...]) -> Match:
        followed = set(models_needed(spec)) - {model, *spec.pins}
        return Match(
            title=Path(gate.tree).stem + (" with the DQN alone" if gate.set.get("policy") == "dqn" else ""),
            spec=spec,
            model=model,
            others=fixed_models(
                spec, [model], store, {name: store.in_use(name).version for name in followed}
            ),
            plugins=plugins,
            measures=tuple(dict.fromkeys((gate.measure, *measures))),
            world=gate.world and str(world_endpoint(gate.world)),
            margin=gate.margin,
        )

    by_speed_too = gate.margin is None and gate.measure == "success"
    own, matches = match(gate, load_tree(gate.tree, gate.set), (SPEED,) if by_speed_too else ()), []
    for each in _shipped_gates(model) if gate.shipped else ():
        spec = load_tree(SHIPPED / each.tree, each.set)
        if model in models_needed(spec):
            shipped = replace(match(each, spec, ("success", SPEED)), shipped=True)
            if (spec, each.measure, None, None) == (own.spec, gate.measure, gate.world, gate.margin):
                own = shipped
            else:
                matches.append(shipped)
    return [own, *matches]


def remove_episodes(folder: Path) -> None:
    """Delete what earlier gates have kept in a job's or a sweep's folder."""
    for episodes in folder.glob("gate-" + "[0-9a-f]" * 12):
        EVALUATION_FOLDER.remove(episodes)


def _shipped_gates(model: str) -> list[Gate]:
    gates = [BUILDER_ALONE] if model == "builder" else []
    for name in shipped_trees():
        required = {
            key for key, value in read_document(SHIPPED / name).params.items() if value.text == "required"
        }
        if required <= EXAMPLES.keys():
            gates.append(Gate(tree=name, set={key: EXAMPLES[key] for key in required}, margin=None))
    return gates


@cache
def _code() -> str:
    """A hash of the code that plays, so that no episode from before an upgrade is compared with a new one."""
    packages = (
        Path(__file__).parents[1] / name for name in ("models", "runtime", "skills", "trees", "worlds")
    )
    sources = sorted(path for package in packages for path in package.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
