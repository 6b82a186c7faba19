import shutil
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from agentd.runtime.replay import folder as folders
from agentd.runtime.replay import observer
from agentd.runtime.replay.folder import MIN_INDEX_BYTES, LogFolder
from agentd.runtime.replay.index import (
    INDEX,
    Entry,
    Totals,
    append_entry,
    earlier_episodes,
    find_log,
    list_logs,
    read_index,
    tidy_index,
)


@pytest.fixture
def set_clock_back(monkeypatch):
    def set_back(days):
        def now(zone):
            return datetime.now(zone) - timedelta(days)

        for module in (folders, observer):
            monkeypatch.setattr(module, "datetime", SimpleNamespace(now=now))
        monkeypatch.setattr(
            folders, "time", SimpleNamespace(time_ns=lambda: int(now(None).timestamp() * 1e9))
        )

    return set_back


def entry(number, status="failure", reason="gave up"):
    return Entry(
        started="", tree="t", seed=number, status=status, reason=reason, ticks=2, log=f"{number}.mcap"
    )


def test_pruning_says_so_in_one_line(logged):
    old = [logged("tree: wait") for _ in range(3)]
    size = sum(log.stat().st_size for log in old)
    with capture_logs() as lines:
        logged("tree: wait", budget_bytes=size // 4)
    assert [(line["logs"], line["bytes"]) for line in lines if "deleted" in line["event"]] == [(3, size)]


def test_only_files_that_agentd_wrote_are_deleted(logged, tmp_path):
    pruned = logged("tree: wait")
    folder, copy = pruned.parent, shutil.copy(pruned, tmp_path / "copy")
    logged("tree: wait", budget_bytes=1)
    assert not pruned.exists()
    lookalike = "20200101-000000-000000-seed1"
    names = [pruned.name, f"{lookalike}.mcap", f"{lookalike}.open", "notes.mcap"]
    theirs = [shutil.copy(copy, folder / name) for name in names]
    theirs.append(folder / "questions.open")
    theirs[-1].touch()
    for _ in range(2):
        newest = logged("tree: wait", budget_bytes=1)
    assert set(folder.iterdir()) == {*theirs, newest, folder / INDEX}
    assert list_logs(None, 9).episodes == 4


def test_the_early_files_of_a_long_episode_are_pruned_by_a_later_daemon(logged):
    folder = logged("tree: {ponder: 4100}", budget_bytes=300_000).parent
    assert len(list(folder.glob("*.mcap"))) > 1
    newest = logged("tree: wait", budget_bytes=1)
    assert list(folder.glob("*.mcap")) == [newest]


def test_the_order_of_writing_outlasts_a_clock_that_is_set_back(logged, set_clock_back):
    logs = []
    for days, name in enumerate("abaa"):
        set_clock_back(days)
        logs.append(logged("tree: wait", name=name))
        assert find_log("latest") == logs[-1]
    assert [log.name for log in logs] == sorted((log.name for log in logs), reverse=True)
    assert [each.log for each in list_logs(None, 9).latest] == logs
    logged("tree: wait", name="a", budget_bytes=int(3.6 * logs[0].stat().st_size))
    assert [log.exists() for log in logs] == [False, True, True, True]


def test_an_index_of_the_first_release_gives_the_order_and_the_files(logged):
    first = logged("tree: wait")
    logs = [first.rename(first.with_name("20300101-000000-000000-seed0.mcap"))]
    logs.append(shutil.copy(logs[0], first.with_name("20200101-000000-000000-seed0.mcap")))
    line = (
        '{"version":1,"started":"%s-01-01T00:00:00+00:00","tree":"t","seed":0,"status":"success",'
        '"reason":"the tree succeeded","ticks":1,"models":{},"log":"%s"}\n'
    )
    first.with_name(INDEX).write_text("".join(line % (log.name[:4], log.name) for log in logs))
    assert find_log("latest") == logs[1]
    logs.append(logged("tree: wait", budget_bytes=int(2.5 * logs[0].stat().st_size)))
    assert [each.log for each in list_logs(None, 9).latest] == [None, *logs[1:]]


def test_the_index_stays_small_and_still_counts_every_episode(logged):
    kept = logged("tree: wait")
    folder = LogFolder(kept.parent, budget_bytes=2**20)
    for number in range(2000):
        folder.index(entry(number))
        assert (kept.parent / INDEX).stat().st_size < 2.1 * MIN_INDEX_BYTES
    listing = list_logs(None, 2)
    assert (listing.episodes, listing.successes, listing.ticks) == (2001, 1, 4001)
    assert (listing.failures, [each.seed for each in listing.latest]) == ({"gave up": 2000}, [1998, 1999])
    assert find_log("latest") == kept


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["success", "failure", "incomplete"]), st.text(max_size=3)), max_size=12
    ),
    st.sets(st.integers(0, 9)),
    st.integers(0, 1000),
)
def test_tidying_keeps_the_totals_and_the_lines_of_living_logs(tmp_path_factory, outcomes, living, limit):
    folder, wanted = tmp_path_factory.mktemp("index"), Totals()
    for number, outcome in enumerate(outcomes):
        wanted.count(entry(number, *outcome))
        append_entry(folder, entry(number, *outcome))
        tidy_index(folder, {f"{each}.mcap" for each in living}, limit)
    totals = earlier_episodes(folder)
    for each in read_index(folder):
        totals.count(each)
    assert totals == wanted
    assert [each.seed for each in read_index(folder) if each.files] == sorted(
        living & set(range(len(outcomes)))
    )
