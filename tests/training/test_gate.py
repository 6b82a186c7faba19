import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentd.models.package import Package
from agentd.models.store import SHIPPED, Store
from agentd.runtime.events import Result
from agentd.training import episodes
from agentd.training.config import load_config
from agentd.training.gate import GateRunner, publish_if_good
from agentd.training.gate_rule import SEED_COUNTS, SPEED, assess
from agentd.training.job import BUILDER_ALONE, Gate
from agentd.training.workers import open_workers
from support.commands import agentd, agentd_json
from support.dials import TREE, publish_dial

SURVIVAL = Gate(tree="craft_pickaxe.yaml", margin=None)


def titles(gate, model):
    return [tree.title for tree in GateRunner(gate, model, Store(), {}).trees]


def judged(candidate, gate, folder):
    runner = GateRunner(gate, candidate.manifest.name, Store(), {})
    with open_workers(1) as workers:
        return publish_if_good(candidate, runner, Store(), folder, workers)


def test_every_shipped_tree_that_needs_the_model_is_played_once():
    survival, builder = titles(SURVIVAL, "survival"), titles(BUILDER_ALONE, "builder")
    assert {"chop_trees", "stone_pickaxe", "iron_pickaxe", "gather_and_build"} <= set(survival)
    assert {"build_floor_plan with the DQN alone", "build", "gather_and_build"} <= set(builder)
    assert (survival.count("craft_pickaxe"), "build" in survival, "chop_trees" in builder) == (
        1,
        False,
        False,
    )
    assert "build_floor_plan with the DQN alone" in titles(Gate(tree="build_floor_plan.yaml"), "builder")


@pytest.mark.parametrize(
    ("assignments", "shipped"),
    [
        ({"gate.margin": "0.1", "gate.set.sleep": "0"}, True),
        ({"gate.tree": str(TREE)}, True),
        ({"gate.tree": "get_a_log"}, True),
        ({"gate.tree": "get_a_log", "gate.shipped": "false"}, False),
    ],
)
def test_the_shipped_trees_are_left_out_only_when_asked(assignments, shipped):
    assert load_config("dial", None, {}, assignments).gate.shipped == shipped


def test_a_model_that_knows_only_the_wooden_recipes_is_refused(tmp_path):
    demos = tmp_path / "demos"
    given_logs = ("--set", "task.inventory.log=3", "--seeds", "0:5", "--workers", 1)
    agentd("eval", "--tree", "craft_pickaxe.yaml", *given_logs, "--record", demos)
    job = ("--demos", demos, "--set", "vision=false", "--set", "forget_inventory=true", "--threads", 1)
    outcome = agentd_json("train", "survival", *job, "--set", "gate.seeds=900000")
    assert (outcome["published"], Store().current("survival")) == (None, SHIPPED)
    assert "against 1 for survival@shipped (worse beyond noise)" in outcome["reason"]
    assert (outcome["scores"]["gate"]["tree"], outcome["scores"]["gate"]["candidate"]) == (
        "Wooden pickaxe",
        1,
    )


def test_behind_a_damaged_current_version_the_one_in_use_is_played_and_the_planner_hides_nothing(tmp_path):
    store = Store()
    good = store.read("builder", SHIPPED)
    (store.path("builder", store.add(good)) / "weights.safetensors").write_bytes(good.weights[:100])
    zeros = {key: np.zeros_like(tensor) for key, tensor in good.tensors().items()}
    outcome = judged(Package.of("builder", zeros, settings=good.manifest.settings), BUILDER_ALONE, tmp_path)
    assert (outcome.published, outcome.scores["gate"]["against"]) == (None, SHIPPED)
    assert "on 10 seeds of build_floor_plan with the DQN alone" in outcome.reason


def test_a_newly_shipped_tree_is_played_and_the_version_in_use_plays_it_only_once(tmp_path, monkeypatch):
    shipped = tmp_path / "shipped"
    shipped.mkdir()
    (shipped / "new.yaml").write_text("task: build\ntree: reach")
    (shipped / "part.yaml").write_text("params: {sleep: required}\ntree: {reach: $sleep}")
    for module in ("agentd.trees.document", "agentd.training.gate"):
        monkeypatch.setattr(f"{module}.SHIPPED", shipped)
    levels, play = [], episodes.play

    def counted(*arguments):
        result = play(*arguments)
        levels.append(result.details["level"])
        return result

    monkeypatch.setattr(episodes, "play", counted)
    publish_dial(0.6)
    gate = Gate(tree=str(shipped / "new.yaml"), margin=None)
    outcomes = [
        judged(Package.of("dial", {"level": np.array([level])}), gate, tmp_path / str(level))
        for level in (0.4, 0.7, 0.8)
    ]
    assert [outcome.published for outcome in outcomes] == [None, "3", "4"]
    assert outcomes[2].reason == "no worse than dial@3, beyond noise, on new"
    assert [levels.count(level) for level in (0.4, 0.6, 0.7, 0.8)] == [10, 20, 20, 20]


def episode(solved, ticks=100):
    return Result(status="success" if solved else "failure", reason="", seed=0, ticks=ticks, inventory={})


def share_refused(rate, rival_rate, slowdown=1.0, gates=200):
    """On a tree as noisy as the iron pickaxe's, where a seed tells nothing of how the other version fares."""
    random, refused = np.random.default_rng(0), 0
    for _ in range(gates):
        solved = random.random((SEED_COUNTS[-1], 2)) < (rate, rival_rate)
        ticks = random.lognormal(8, 0.35, solved.shape) * (slowdown, 1)
        pairs = [tuple(map(episode, *both)) for both in zip(solved.tolist(), ticks.tolist(), strict=True)]
        for count in SEED_COUNTS:
            found = {
                assess(pairs[:count], measure, count == SEED_COUNTS[-1]) for measure in ("success", SPEED)
            }
            if "worse" in found or found == {"fine"}:
                break
        refused += "worse" in found
    return refused / gates


def test_the_rule_passes_an_equal_and_refuses_a_large_loss_of_success_or_of_speed():
    assert share_refused(0.72, 0.72) <= 0.02
    assert share_refused(0.36, 0.72) >= 0.9
    assert share_refused(0.72, 0.72, slowdown=1.7) >= 0.9


@given(st.integers(1, 100), st.booleans())
def test_a_collapse_never_passes_and_a_gain_is_never_refused_however_few_the_seeds(count, last):
    assert assess([(episode(False), episode(True))] * count, "success", last) != "fine"
    for measure in ("success", SPEED):
        assert assess([(episode(True, 50), episode(count % 2))] * count, measure, last) != "worse"
