"""The gate: a candidate becomes current only if it plays no worse than the version in use.

`GateRunner` chooses the trees and plays them, and gate_rule.py judges the episodes.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any, Self, TypeAlias

import msgspec
import structlog

from agentd.base.errors import AgentdError, InputError, UnreachableError, suggest
from agentd.base.files import digest, home, read_json, write_durably
from agentd.models.package import BadModel, ModelVersion, Package
from agentd.models.store import Store
from agentd.training import gate_rule as rule
from agentd.training.episodes import Evaluation, ModelSet
from agentd.training.evaluation import (
    EVALUATION_FOLDER,
    EpisodeRow,
    fixed_models,
    parse_seeds,
    play_evaluation,
)
from agentd.training.job import BUILDER_ALONE, Gate
from agentd.training.workers import Workers
from agentd.trees.checks import models_needed, task_for
from agentd.trees.document import SHIPPED, read_document, shipped_trees
from agentd.trees.loader import load_tree
from agentd.trees.spec import TreeSpec
from agentd.worlds.protocol import Capabilities, WorldError
from agentd.worlds.sim.tasks import HELLO
from agentd.worlds.wire.client import RemoteWorld
from agentd.worlds.wire.messages import world_endpoint

FIRST_SEED = 900_000
"""Above the seeds that training draws, and below those that figures are reported on."""
EXAMPLES = {"blueprint": str(SHIPPED / "blueprints" / "house.yaml")}
"""What a shipped tree is given for a required parameter. One that requires any other is only a subtree."""

Results: TypeAlias = dict["GateTree", list[tuple[EpisodeRow, EpisodeRow]]]

log = structlog.get_logger()


class BadCandidate(AgentdError):
    """Training diverged, or gave tensors that its own kind of model refuses."""


@dataclass(eq=False)
class GateTree:
    """One tree on which versions of a model are compared."""

    gate: Gate
    spec: TreeSpec
    others: ModelSet
    """The other models that the tree uses."""
    shipped: bool = False

    @property
    def title(self) -> str:
        alone = self.gate.set.get("policy") == BUILDER_ALONE.set["policy"]
        return Path(self.gate.tree).stem + (" with the DQN alone" if alone else "")

    @property
    def measures(self) -> tuple[str, ...]:
        if self.shipped or (self.gate.margin is None and self.gate.measure == "success"):
            return tuple(dict.fromkeys((self.gate.measure, "success", rule.SPEED)))
        return (self.gate.measure,)

    def assess(self, pairs: rule.Pairs, measure: str, last: bool) -> rule.Finding:
        if self.gate.margin is None:
            return rule.assess(pairs, measure, last)
        ours, theirs = rule.means(pairs, measure)
        return "fine" if ours + self.gate.margin >= theirs - 1e-9 else "worse"


class GateResult(msgspec.Struct, kw_only=True):
    """What became of a candidate."""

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

    def as_already_finished(self, store: Store) -> Self:
        """As it stands for a command that finds its work done, and so publishes nothing."""
        current = store.current(self.model)
        then = f"{self.model}@{current} has since been made current" if self.published else self.reason
        reason = self.reason if current == self.published else then
        return msgspec.structs.replace(
            self,
            published=self.version if current == self.version else None,
            reason=f"this was already finished, and --fresh would start it again; {reason}",
        )


class _Remembered(msgspec.Struct):
    """The episodes of the version in use, by `GateRunner._key`, so that the next gate need not play them."""

    rows: dict[str, list[EpisodeRow]]
    format: int = 1


@dataclass
class GateRunner:
    """Plays models of one name through a gate. A bad gate is refused here, before any training."""

    gate: Gate
    model: str
    store: Store
    plugins: Mapping[str, str]
    progress: Callable[[int, int], None] = lambda *_: None
    """Told how many episodes have been played, and how many there may be."""
    force: bool = False

    def __post_init__(self) -> None:
        gate = self.gate
        try:
            self._seeds = parse_seeds(gate.seeds or f"{FIRST_SEED}:{FIRST_SEED + rule.SEED_COUNTS[-1]}")
            self._fixed_seeds = self._seeds if gate.seeds else self._seeds[: rule.FEWEST_TO_PASS]
            spec = load_tree(gate.tree, gate.set, None if gate.world else HELLO)
            world = _hello(gate.world)
            self._items = (world and world.for_task(task_for(spec, world).name).item_names) or ()
            self.trees = self._with_shipped_trees(self._tree(gate, spec))
            self.store.history(self.model)
        except InputError as error:
            raise InputError(f"the gate cannot be played: {error}") from error

    def play(
        self,
        tree: GateTree,
        versions: Sequence[ModelVersion],
        seeds: Sequence[int],
        folder: Path,
        workers: Workers,
        progress: Callable[[int, int], None] = lambda *_: None,
        known: Sequence[EpisodeRow] = (),
    ) -> list[list[EpisodeRow]]:
        """Each version's rows, on the seeds that all of them played. They are kept inside `folder`."""
        evaluation = Evaluation(
            spec=tree.spec,
            seeds=seeds,
            model_sets=[tree.others | {self.model: version} for version in versions],
            worlds=[str(world_endpoint(tree.gate.world))] if tree.gate.world else [],
            plugins=self.plugins,
        )
        names = [one.version for one in (*versions, *tree.others.values())]
        folder /= f"gate-{digest([names, [self._key(tree, version) for version in versions]])}"
        with EVALUATION_FOLDER.claim(folder, self.force):
            played = play_evaluation(evaluation, folder, workers, progress, known)
        by_seed = [{row.seed: row for row in rows if not row.world_fault} for rows in played]
        common = [seed for seed in seeds if all(seed in rows for rows in by_seed)]
        if 2 * len(common) < len(seeds):
            raise AgentdError("the gate's world failed on most seeds; run the same command to try again")
        seen = (key for rows in played for row in rows for key in (*row.details, *row.reached))
        if (measure := tree.gate.measure) not in (measures := {"success", *self._items, *seen}):
            raise InputError(f"unknown gate measure {measure!r}; {suggest(measure, measures)}")
        return [[rows[seed] for seed in common] for rows in by_seed]

    def scores(self, versions: Sequence[ModelVersion], folder: Path, workers: Workers) -> list[list[float]]:
        """Each version's measure on the gate's own tree, on each seed that all of them played."""
        played = self.play(self.trees[0], versions, self._fixed_seeds, folder, workers)
        return [[rule.value_of(row, self.gate.measure) for row in rows] for rows in played]

    def judge(self, candidate: Package, folder: Path, workers: Workers) -> tuple[bool, str, dict[str, Any]]:
        """Whether the candidate passes, why, and the figures."""
        new, in_use, own = ModelVersion("candidate", candidate), self._in_use(), self.trees[0]
        if in_use:
            results, worse = self._play_until_settled(new, in_use, folder, workers)
            self._remember(results, *((in_use, 1) if worse else (new, 0)))
            reason = _explain(results, worse, f"{self.model}@{in_use.version}")
            ours, theirs = rule.means(results[own], self.gate.measure)
            count, trees = len(results[own]), _table(results)
            figures = {"candidate": ours, "current": theirs, "against": in_use.version, "trees": trees}
        else:
            [scores] = self.scores([new], folder, workers)
            worse, figures, count = [], {"candidate": fmean(scores)}, len(scores)
            reason = f"mean {self.gate.measure} {fmean(scores):.3g} on {count} seeds of {own.title}"
            reason += "; no version was in use"
        if self._in_use() != in_use:  # Somebody published while the gate played.
            return self.judge(candidate, folder, workers)
        seeds = self.gate.seeds or f"{FIRST_SEED}:{FIRST_SEED + count}"
        played = {"tree": own.spec.name, "seeds": seeds, "measure": self.gate.measure}
        return not worse, reason, played | figures

    def _tree(self, gate: Gate, spec: TreeSpec, shipped: bool = False) -> GateTree:
        followed = set(models_needed(spec)) - {self.model, *spec.pins}
        in_use = {name: self.store.in_use(name).version for name in followed}
        return GateTree(gate, spec, fixed_models(spec, [self.model], self.store, in_use), shipped)

    def _with_shipped_trees(self, own: GateTree) -> list[GateTree]:
        trees, is_plain = [own], own.gate.world is None and own.gate.margin is None
        for gate in _shipped_gates(self.model) if own.gate.shipped else ():
            spec = load_tree(SHIPPED / gate.tree, gate.set, HELLO)
            if is_plain and (spec, gate.measure) == (own.spec, own.gate.measure):
                own.shipped = True
            elif self.model in models_needed(spec):
                trees.append(self._tree(gate, spec, shipped=True))
        return trees

    def _key(self, tree: GateTree, version: ModelVersion) -> str:
        """All that an episode depends on, beside its seed."""
        manifests = [one.package.manifest for one in (version, *tree.others.values())]
        weights = [(manifest.sha256, manifest.settings) for manifest in manifests]
        return digest([weights, tree.spec.to_data(), tree.gate.world, sorted(self.plugins.values()), _code()])

    def _in_use(self) -> ModelVersion | None:
        self.store.history(self.model)  # If that is damaged, nobody can say what is in use.
        try:
            version = self.store.in_use(self.model).version
        except InputError:
            return None
        return ModelVersion(version, self.store.read(self.model, version))

    def _play_until_settled(
        self, candidate: ModelVersion, in_use: ModelVersion, folder: Path, workers: Workers
    ) -> tuple[Results, list[tuple[GateTree, str]]]:
        """The episodes, and the measures found worse. The trees take turns, so a collapse shows early."""
        remembered = self._recall()
        results: Results = {}
        counts_left = {tree: self._seed_counts(tree) for tree in self.trees}
        while counts_left:
            for tree in list(counts_left):
                elsewhere = {other: len(pairs) for other, pairs in results.items() if other is not tree}
                most = elsewhere | {other: counts[-1] for other, counts in counts_left.items()}
                show = partial(self._show, 2 * sum(elsewhere.values()), 2 * sum(most.values()))
                models = {name: one.version for name, one in (tree.others | {self.model: in_use}).items()}
                rows = remembered.get(self._key(tree, in_use), [])
                known = [msgspec.structs.replace(row, model_set=1, models=models) for row in rows]
                seeds = self._seeds[: counts_left[tree].pop(0)]
                played = self.play(tree, [candidate, in_use], seeds, folder, workers, show, known)
                pairs = results[tree] = list(zip(*played, strict=True))
                found = {each: tree.assess(pairs, each, not counts_left[tree]) for each in tree.measures}
                if worse := [(tree, measure) for measure, finding in found.items() if finding == "worse"]:
                    return results, worse
                if not counts_left[tree] or not (self.gate.seeds or "unsure" in found.values()):
                    del counts_left[tree]
        return results, []

    def _seed_counts(self, tree: GateTree) -> list[int]:
        """After how many seeds the tree is judged, each time."""
        if tree.gate.margin is not None:
            return [len(self._fixed_seeds)]
        return [*(count for count in rule.SEED_COUNTS if count < len(self._seeds)), len(self._seeds)]

    def _show(self, before: int, most: int, played: int, _successes: int) -> None:
        self.progress(before + played, most)

    def _recall(self) -> dict[str, list[EpisodeRow]]:
        with suppress(InputError):
            return read_json(home("gate") / f"{self.model}.json", _Remembered, 1).rows
        return {}

    def _remember(self, results: Results, winner: ModelVersion, side: int) -> None:
        """Only on shipped trees: a user's own may depend on things that agentd cannot see."""
        before, now = self._recall(), {}
        for tree in (tree for tree in self.trees if tree.shipped):
            key = self._key(tree, winner)
            rows = [*before.get(key, []), *(pair[side] for pair in results.get(tree, []))]
            now[key] = list({row.seed: row for row in rows}.values())
        if now:
            write_durably(home("gate") / f"{self.model}.json", msgspec.json.encode(_Remembered(now)))


def publish_if_good(
    candidate: Package, gate: GateRunner | None, store: Store, folder: Path, workers: Workers
) -> GateResult:
    """Store the candidate. It becomes current if it passes the gate, or if there is none."""
    manifest = candidate.manifest
    try:
        candidate.load()
    except BadModel as error:
        raise BadCandidate(f"training gave a model that cannot be used: {error}") from error
    passed, reason, figures = gate.judge(candidate, folder, workers) if gate else (True, "no gate", {})
    scores = manifest.scores | ({"gate": figures} if figures else {})
    manifest = msgspec.structs.replace(manifest, scores=scores, refused=None if passed else reason)
    version = store.add(Package(manifest, candidate.weights), make_current=passed)
    published = version if passed else None
    return GateResult(model=manifest.name, version=version, published=published, reason=reason, scores=scores)


def remove_episodes(folder: Path) -> None:
    """Delete what earlier gates have kept in a job's or a sweep's folder."""
    for episodes in folder.glob("gate-" + "[0-9a-f]" * 12):
        EVALUATION_FOLDER.remove(episodes)


def _hello(endpoint: str | None) -> Capabilities | None:
    """None if the world does not answer. It may be started later, or be in reach only of a cluster."""
    if endpoint is None:
        return HELLO
    with closing(RemoteWorld(endpoint)) as world:
        try:
            return world.hello()
        except (UnreachableError, WorldError) as error:
            log.warning("the gate's tree cannot be checked against its world yet", reason=str(error))
            return None


def _shipped_gates(model: str) -> list[Gate]:
    gates = [BUILDER_ALONE] if model == "builder" else []
    for name in shipped_trees():
        params = read_document(SHIPPED / name).params
        required = {key for key, value in params.items() if value.text == "required"}
        if required <= EXAMPLES.keys():
            gates.append(Gate(tree=name, set={key: EXAMPLES[key] for key in required}, margin=None))
    return gates


@cache
def _code() -> str:
    """A hash of the code that plays, so that no episode from before an upgrade is compared with a new one."""
    root, packages = Path(__file__).parents[1], ("models", "runtime", "skills", "trees", "worlds")
    sources = sorted(path for package in packages for path in (root / package).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _table(results: Results) -> list[dict[str, Any]]:
    return [
        {"tree": tree.title, "seeds": len(pairs), "measure": measure}
        | dict(zip(("candidate", "current"), rule.means(pairs, measure), strict=True))
        for tree, pairs in results.items()
        if _tells_anything(pairs)
        for measure in tree.measures
    ]


def _explain(results: Results, worse: list[tuple[GateTree, str]], in_use: str) -> str:
    by_margin = [tree for tree in results if tree.gate.margin is not None]
    clauses = []
    for tree, measure in worse or [(tree, tree.gate.measure) for tree in by_margin]:
        style = ",.0f" if measure == rule.SPEED else ".3g"
        ours, theirs = (format(mean, style) for mean in rule.means(results[tree], measure))
        test = f"margin {tree.gate.margin:g}" if tree in by_margin else "worse beyond noise"
        played = f"{len(results[tree])} seeds of {tree.title}"
        clauses.append(f"mean {measure} {ours} on {played}, against {theirs} for {in_use} ({test})")
    held = [tree.title for tree, pairs in results.items() if tree not in by_margin and _tells_anything(pairs)]
    if not worse and (held or not clauses):
        titles = ", ".join(dict.fromkeys(held)) or "any tree"
        clauses.append(f"no worse than {in_use}, beyond noise, on {titles}")
    return "; ".join(clauses)


def _tells_anything(pairs: rule.Pairs) -> bool:
    """A subtree that needs its parent, as construct.yaml does, ends before its first action."""
    return any(row.ticks for pair in pairs for row in pair)
