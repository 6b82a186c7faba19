import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentd.base.errors import InputError
from agentd.runtime.events import Result
from agentd.training.evaluation import parse_seeds
from agentd.training.folders import Journal, csv_text
from agentd.training.summary import compare, paired_rates, summarise, wilson


def result(seed, reason="", ticks=100, **facts):
    status = "failure" if reason else "success"
    return Result(
        **{"status": status, "reason": reason, "seed": seed, "ticks": ticks, "inventory": {}} | facts
    )


def test_a_summary_counts_causes_and_items_and_keeps_world_faults_apart():
    summary = summarise(
        {},
        [
            result(
                0, ticks=200, reached={"log": 50, "planks": 60}, inventory={"planks": 4}, details={"x": 1}
            ),
            result(1, ticks=400, reached={"log": 150}, details={"x": 0.5, "note": "text"}),
            result(2, "has: only 1 of 3 log"),
            result(3, "has: only 2 of 3 log"),
            result(4, "no answer", world_fault=True, reached={"log": 1}),
        ],
    )
    assert (summary.episodes, summary.successes, summary.median_ticks) == (4, 2, 300)
    assert (summary.failures, summary.world_faults) == ({"has: only N of 3 log": 2}, {"no answer": 1})
    assert [(item, got.share, got.median_tick) for item, got in summary.reached.items()] == [
        ("planks", 0.25, 60),
        ("log", 0.5, 100),
    ]
    assert (summary.mean_inventory, summary.mean_details) == ({"planks": 1}, {"x": 0.75})


def test_a_comparison_pairs_episodes_by_seed():
    first = [result(0), result(1), result(2, "drowned"), result(3, "lost", world_fault=True)]
    difference = compare(first, [result(3), result(2), result(1, ticks=80), result(0, ticks=60)])
    assert (difference.pairs, difference.gained, difference.lost, difference.ticks.value) == (3, 1, 0, -30)


def test_the_wilson_interval_has_its_textbook_values():
    assert (wilson(80, 100).low, wilson(80, 100).high) == pytest.approx((0.7112, 0.8666), abs=1e-4)
    assert (wilson(10, 10).low, wilson(10, 10).high) == pytest.approx((0.7225, 1), abs=1e-4)


@pytest.mark.parametrize(("gain", "loss", "pairs"), [(0.2, 0.05, 100), (0.02, 0.0, 50), (0.3, 0.3, 20)])
def test_the_paired_interval_covers_the_true_difference(gain, loss, pairs):
    draws = np.random.default_rng(0).multinomial(pairs, [gain, loss, 1 - gain - loss], 2000)
    intervals = [paired_rates(gained, lost, pairs) for gained, lost, _ in draws]
    assert np.mean([one.low <= gain - loss <= one.high for one in intervals]) >= 0.94


@given(st.lists(st.tuples(st.integers(0, 10**9), st.integers(1, 20)), min_size=1, max_size=5))
def test_seed_lists_hold_each_seed_once(spans):
    seeds = parse_seeds(", ".join(f"{first}:{first + count}" for first, count in spans))
    assert sorted(seeds) == sorted({seed for first, count in spans for seed in range(first, first + count)})


@pytest.mark.parametrize("text", ["", "5:5", "9:3", "a:b", "-1:4", "0:", "0:99999999999", "1:2:3"])
def test_bad_seeds_are_refused(text):
    with pytest.raises(InputError, match="seeds"):
        parse_seeds(text)


def test_a_row_cut_short_by_a_kill_is_dropped(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"a": 1}\n{"a"')
    Journal(path, dict).append({"a": 2})
    assert Journal(path, dict).rows == [{"a": 1}, {"a": 2}]


def test_text_in_a_csv_file_is_never_a_formula():
    text = csv_text([{"reason": "=1+1", "ticks": -3}, {"@name": "a,\nb\x1b[2J"}]).decode()
    assert list(csv.reader(text.splitlines())) == [
        ["reason", "ticks", "'@name"],
        ["'=1+1", "-3", ""],
        ["", "", r"a,\nb\x1b[2J"],
    ]


@given(st.text())
def test_any_text_is_one_harmless_cell(reason):
    [_, line] = csv_text([{"reason": reason, "ticks": 1}]).decode().splitlines()
    [[cell, _]] = csv.reader([line])
    assert not cell.lstrip(" \t").startswith(("=", "+", "-", "@"))
    assert "\x1b" not in cell
