"""A candidate becomes current only if it plays no worse than the version in use."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Self, TypeAlias

import msgspec

from agentd.base.errors import AgentdError, InputError
from agentd.base.files import home, read_json, write_durably
from agentd.models.package import BadModel, Package
from agentd.models.store import Store
from agentd.training.evaluation.evaluate import Row
from agentd.training.evaluation.trial import Entrant, parse_seeds
from agentd.training.gate_matches import Match, matches_of
from agentd.training.gate_rule import FEWEST_TO_PASS, LOOKS, SPEED, Finding, Pairs, assess, means, value_of
from agentd.training.job import Gate
from agentd.training.workers import Workers

FIRST_SEED = 900_000

Results: TypeAlias = dict[Match, list[tuple[Row, Row]]]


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

    def retold(self, store: Store) -> Self:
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
    """The episodes of the version in use, by `Match.key`, so that the next gate need not play them."""

    rows: dict[str, list[Row]]
    format: int = 1


@dataclass
class Judge:
    """Plays models of one name through a gate. A bad gate is refused here, before any training."""

    gate: Gate
    model: str
    store: Store
    plugins: Mapping[str, str]
    progress: Callable[[int, int], None] = field(default=lambda *_: None)
    """Told how many episodes have been played, and how many there may be."""
    force: bool = False

    def __post_init__(self) -> None:
        try:
            self._matches = matches_of(self.gate, self.model, self.store, self.plugins)
            self._seeds = parse_seeds(self.gate.seeds or f"{FIRST_SEED}:{FIRST_SEED + LOOKS[-1]}")
            self._fixed_seeds = self._seeds if self.gate.seeds else self._seeds[:FEWEST_TO_PASS]
            self.store.history(self.model)
        except InputError as error:
            raise InputError(f"the gate cannot be played: {error}") from error

    def scores(self, entrants: Sequence[Entrant], folder: Path, workers: Workers) -> list[list[float]]:
        """Each entrant's measure on the gate's own tree, on each seed that all of them played."""
        teams = self._matches[0].play(entrants, self._fixed_seeds, folder, workers, force=self.force)
        return [[value_of(row, self.gate.measure) for row in rows] for rows in teams]

    def verdict(self, candidate: Package, folder: Path, workers: Workers) -> tuple[bool, str, dict[str, Any]]:
        """Whether the candidate passes, why, and the figures."""
        entrant, rival, own = Entrant("candidate", candidate), self._in_use(), self._matches[0]
        if rival:
            results, worse = self._play_until_settled(entrant, rival, folder, workers)
            self._remember(results, *((rival, 1) if worse else (entrant, 0)))
            reason = _explain(results, worse, f"{self.model}@{rival.version}")
            ours, theirs = means(results[own], self.gate.measure)
            figures = {
                "candidate": ours,
                "current": theirs,
                "against": rival.version,
                "trees": _table(results),
            }
            count = len(results[own])
        else:
            [scores] = self.scores([entrant], folder, workers)
            worse, figures, count = [], {"candidate": fmean(scores)}, len(scores)
            reason = f"mean {self.gate.measure} {fmean(scores):.3g} on {count} seeds of {own.title}"
            reason += "; no version was in use"
        if self._in_use() != rival:
            return self.verdict(candidate, folder, workers)
        seeds = self.gate.seeds or f"{FIRST_SEED}:{FIRST_SEED + count}"
        return (
            not worse,
            reason,
            {"tree": own.spec.name, "seeds": seeds, "measure": self.gate.measure} | figures,
        )

    def _in_use(self) -> Entrant | None:
        self.store.history(self.model)  # If that is damaged, nobody can say what is in use.
        try:
            version = self.store.in_use(self.model).version
        except InputError:
            return None
        return Entrant(version, self.store.read(self.model, version))

    def _play_until_settled(
        self, candidate: Entrant, rival: Entrant, folder: Path, workers: Workers
    ) -> tuple[Results, list[tuple[Match, str]]]:
        """The episodes, and the measures found worse. The trees take turns, so a collapse shows early."""
        remembered = self._recall()
        results: Results = {}
        looks = {match: self._looks(match) for match in self._matches}
        while looks:
            for match in list(looks):
                elsewhere = {other: len(pairs) for other, pairs in results.items() if other is not match}
                most = elsewhere | {other: counts[-1] for other, counts in looks.items()}
                show = partial(self._show, 2 * sum(elsewhere.values()), 2 * sum(most.values()))
                known = [
                    msgspec.structs.replace(row, team=1, models=row.models | {self.model: rival.version})
                    for row in remembered.get(match.key(rival), [])
                ]
                seeds = self._seeds[: looks[match].pop(0)]
                teams = match.play([candidate, rival], seeds, folder, workers, show, known, self.force)
                pairs = results[match] = list(zip(*teams, strict=True))
                found = {each: _finding(match, pairs, each, not looks[match]) for each in match.measures}
                if worse := [(match, measure) for measure, finding in found.items() if finding == "worse"]:
                    return results, worse
                if not looks[match] or not (self.gate.seeds or "unsure" in found.values()):
                    del looks[match]
        return results, []

    def _looks(self, match: Match) -> list[int]:
        if match.margin is not None:
            return [len(self._fixed_seeds)]
        return [*(count for count in LOOKS if count < len(self._seeds)), len(self._seeds)]

    def _show(self, before: int, most: int, played: int) -> None:
        self.progress(before + played, most)

    def _recall(self) -> dict[str, list[Row]]:
        with suppress(InputError):
            return read_json(home("gate") / f"{self.model}.json", _Remembered, 1).rows
        return {}

    def _remember(self, results: Results, winner: Entrant, side: int) -> None:
        """Only on shipped trees: a user's own may depend on things that agentd cannot see."""
        before, now = self._recall(), {}
        for match in (match for match in self._matches if match.shipped):
            rows = [*before.get(match.key(winner), []), *(pair[side] for pair in results.get(match, []))]
            now[match.key(winner)] = list({row.seed: row for row in rows}.values())
        if now:
            write_durably(home("gate") / f"{self.model}.json", msgspec.json.encode(_Remembered(now)))


def _finding(match: Match, pairs: Pairs, measure: str, last: bool) -> Finding:
    if match.margin is None:
        return assess(pairs, measure, last)
    ours, theirs = means(pairs, measure)
    return "fine" if ours + match.margin >= theirs - 1e-9 else "worse"


def _table(results: Results) -> list[dict[str, Any]]:
    return [
        {"tree": match.title, "seeds": len(pairs), "measure": measure}
        | dict(zip(("candidate", "current"), means(pairs, measure), strict=True))
        for match, pairs in results.items()
        if _tells_anything(pairs)
        for measure in match.measures
    ]


def _explain(results: Results, worse: list[tuple[Match, str]], rival: str) -> str:
    clauses = []
    for match, measure in worse or [(each, each.measures[0]) for each in results if each.margin is not None]:
        ours, theirs = (
            f"{mean:,.0f}" if measure == SPEED else f"{mean:.3g}" for mean in means(results[match], measure)
        )
        rule = "worse beyond noise" if match.margin is None else f"margin {match.margin:g}"
        played = f"{len(results[match])} seeds of {match.title}"
        clauses.append(f"mean {measure} {ours} on {played}, against {theirs} for {rival} ({rule})")
    held = [each.title for each, pairs in results.items() if each.margin is None and _tells_anything(pairs)]
    if not worse and (held or not clauses):
        clauses.append(
            f"no worse than {rival}, beyond noise, on {', '.join(dict.fromkeys(held)) or 'any tree'}"
        )
    return "; ".join(clauses)


def _tells_anything(pairs: Pairs) -> bool:
    """A subtree that needs its parent, as construct.yaml does, ends before its first action."""
    return any(row.ticks for pair in pairs for row in pair)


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
