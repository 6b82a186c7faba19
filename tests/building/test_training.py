import csv
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch

import agentd.training.builder
from agentd.models.builder.model import BuilderModel, Design
from agentd.training.builder.lessons import FIRST_SEED, LessonInProgress, distinct_plans, is_held_out
from agentd.training.builder.settings import Learning, Lesson, Settings
from agentd.training.builder.trainer import BuilderTrainer, QNetwork, margin_shortfall, q_targets
from agentd.training.config import load_config
from agentd.training.job import Context
from support.commands import agentd_json

FOLDER = Path(agentd.training.builder.__file__).parent
SCATTERED = Lesson(blueprints="scattered", sizes=((6, 2, 6),), blocks=3, max_steps=30, target_share=0.8)


def settings_of(path):
    return msgspec.convert(load_config("builder", path).settings, Settings)


@pytest.fixture(autouse=True)
def one_seeded_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.mark.parametrize("path", sorted(FOLDER.rglob("*.yaml")), ids=lambda path: path.stem)
def test_numpy_inference_equals_the_torch_module_for_every_shipped_config(path):
    settings = settings_of(path)
    design = Design(settings.senses, settings.network)
    network = QNetwork(design)
    model = BuilderModel(
        {key: value.numpy() for key, value in network.state_dict().items()}, msgspec.to_builtins(design)
    )
    rows = np.random.default_rng(0).integers(2, size=(4, design.senses.window_size + design.senses.map_size))
    expected = network(torch.tensor(rows).float()).detach().numpy()
    assert np.allclose([model.values(row.astype(np.uint8)) for row in rows], expected, atol=1e-5)


def test_the_best_config_is_the_default():
    assert settings_of(FOLDER / "configs" / "best.yaml") == Settings()


def test_double_q_values_the_online_choice_with_the_frozen_network_and_stops_at_the_end():
    online, frozen = torch.tensor([[1.0, 5, 9]] * 2), torch.tensor([[8.0, 2, 7]] * 2)
    allowed = torch.tensor([[True, True, False]] * 2)
    assert q_targets(torch.ones(2), torch.tensor([False, True]), online, frozen, allowed, 0.5).tolist() == [
        2,
        1,
    ]


def test_the_margin_loss_ignores_masked_rivals_and_steps_without_a_demonstration():
    values, allowed = torch.tensor([[1.0, 0.75, 9]] * 3), torch.tensor([[True, True, False]] * 3)
    assert margin_shortfall(values, allowed, torch.tensor([0, 1, -1]), 0.5).tolist() == [0.25, 0.75, 0]


def test_no_plan_that_results_are_measured_on_is_trained_on(shared_data):
    assert all(is_held_out(np.load(path)) for path in shared_data.glob("floor-plans/*.npy"))
    assert all(map(is_held_out, distinct_plans(200, FIRST_SEED)))
    lesson = LessonInProgress(Lesson(blueprints="floor_plan"), Settings(), np.random.default_rng(0))
    assert not any(is_held_out(plan) for batch in lesson.batches for plan in batch.sites.wanted)


def test_a_lesson_is_learned_passed_and_resumed(tmp_path):
    settings = Settings(learning=Learning(sites=32, batch=64), lessons=(SCATTERED, SCATTERED))
    trainer = BuilderTrainer(settings, Context())
    assert any(trainer.advance(0.5).lesson for _ in range(10))
    trainer.save(tmp_path)
    resumed = BuilderTrainer(settings, Context(seed=1))
    resumed.restore(tmp_path)
    assert resumed.result().report == trainer.result().report
    assert any(resumed.advance(0.5).state == "finished" for _ in range(5))


def test_a_lesson_fails_at_its_cap_by_when_epsilon_has_fallen():
    lesson = msgspec.structs.replace(SCATTERED, target=99, cap=8)
    learning = Learning(sites=1, batch=1, replay=1, epsilon=(0.8, 0.005))
    progress = BuilderTrainer(Settings(learning=learning, lessons=(lesson,)), Context()).advance(0)
    assert (progress.state, progress.metrics["epsilon"]) == ("failed", pytest.approx(0.005))


def test_the_command_trains_plots_and_keeps_a_worse_model_from_becoming_current(tmp_path):
    small = ["--set", "learning.sites=8", "--set", "learning.batch=256", "--set", "gate.seeds=0:2"]
    out = tmp_path / "job"
    outcome = agentd_json("train", "builder", "--steps", 1, "--threads", 1, "--out", out, *small)
    assert (outcome["published"], "completeness" in outcome["reason"]) == (None, True)
    with (out / "metrics.csv").open() as table:
        assert {"reward", "length", "lesson"} <= set(next(csv.reader(table)))
    assert (out / "metrics.png").stat().st_size > 0
