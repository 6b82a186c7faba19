import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from agentd.base.errors import AgentdError, InputError
from agentd.models import store as store_module
from agentd.models.package import BadModel, Package
from agentd.models.store import Store
from support.commands import agentd, agentd_json
from support.dials import WITH_DIAL, publish_dial


def level(version=None):
    store = Store()
    return store.load("dial", store.resolve("dial", version))[0]


def in_child(work):
    if pid := os.fork():
        return pid
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)


def test_rollback_retraces_the_versions_that_were_current(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "SHIPPED_FOLDER", tmp_path)
    Package.of("dial", {"level": np.array([9.0])}).write(tmp_path / "dial")
    store = Store()
    assert (store.current("dial"), level()) == ("shipped", 9)
    assert [publish_dial(1), publish_dial(2, make_current=False), publish_dial(3)] == ["1", "2", "3"]
    store.use("dial", "shipped")
    assert [store.rollback("dial") for _ in range(3)] == ["3", "1", "shipped"]
    with pytest.raises(AgentdError, match="nothing was current before dial@shipped"):
        store.rollback("dial")
    assert level("2") == 2


def test_rollback_passes_over_versions_that_are_deleted_or_damaged():
    store = Store()
    folders = [store.path("dial", publish_dial(level)) for level in (1, 2, 3, 4)]
    shutil.rmtree(folders[1])
    truncate(folders[2])
    assert (store.rollback("dial"), level()) == ("1", 1)


def test_a_transposed_array_keeps_its_values():
    array = np.arange(6.0).reshape(2, 3).T
    assert (Package.of("dial", {"w": array}).tensors()["w"] == array).all()


def test_publishers_at_once_each_get_their_own_version():
    children = [in_child(lambda n=n: [publish_dial(10 * n + i) for i in range(1, 11)]) for n in range(3)]
    assert [os.waitpid(pid, 0)[1] for pid in children] == [0, 0, 0]
    assert sorted(level(version) for version in Store().versions("dial")) == list(range(1, 31))
    assert Store().current("dial") == "30"


def test_a_publisher_killed_at_any_line_leaves_the_store_whole():
    def publish_and_die(after_lines):
        remaining = iter(range(after_lines))

        def trace(frame, event, _):
            if Path(frame.f_code.co_filename).name not in ("store.py", "files.py"):
                return None
            if event == "line" and next(remaining, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace

        sys.settrace(trace)
        publish_dial(2)

    publish_dial(1)
    kills = 0
    while status := os.waitpid(in_child(lambda lines=kills: publish_and_die(lines)), 0)[1]:
        assert os.WTERMSIG(status) == signal.SIGKILL
        assert level() in (1, 2)
        assert all(level(version) in (1, 2) for version in Store().versions("dial"))
        # Every attempt starts from the same versions, and from whatever litter the last one left.
        Store().use("dial", "1")
        for version in Store().versions("dial")[1:]:
            shutil.rmtree(Store().path("dial", version))
        kills += 1
    assert kills > 20
    assert level() == 2


def truncate(folder):
    (folder / "weights.safetensors").write_bytes((folder / "weights.safetensors").read_bytes()[:-3])


def alter(folder):
    (folder / "weights.safetensors").write_bytes((folder / "weights.safetensors").read_bytes()[:-1] + b"A")


def holding(**tensors):
    return lambda folder: Package.of("dial", tensors).write(folder)


def manifest_with(**fields):
    def edit(folder):
        path = folder / "manifest.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    return edit


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (truncate, "truncated or altered"),
        (alter, "truncated or altered"),
        (holding(level=np.array([np.nan])), "'level' has values that are not finite"),
        (holding(level=np.ones(2)), "shapes do not fit"),
        (holding(other=np.ones(1)), "KeyError: 'level'"),
        (holding(level=np.zeros(1)), "a trial decision"),
        (manifest_with(format=2), "format 2"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "manifest.json"),
        (lambda folder: (folder / "weights.safetensors").unlink(), "No such file"),
    ],
)
def test_a_bad_model_can_be_neither_published_nor_used(damage, reason):
    store = Store()
    folder = store.path("dial", publish_dial(1))
    publish_dial(2)
    damage(folder)
    with pytest.raises(BadModel, match=reason):
        store.add(Package.read(folder))
    with pytest.raises(BadModel, match=reason):
        store.use("dial", "1")
    assert (store.versions("dial"), level()) == (["1", "2"], 2)


@pytest.mark.parametrize(("name", "version"), [("../dial", "1"), ("dial", "../dial/1"), ("dial", "01")])
def test_names_and_versions_are_not_paths(name, version):
    publish_dial(1)
    with pytest.raises(InputError):
        Store().path(name, version)


def test_the_model_commands(tmp_path):
    publish_dial(1, seed=7, scores={"loss": np.float32(0.5)})
    [first] = agentd_json("model", "list", "dial")
    assert (first["version"], first["current"], first["seed"], first["scores"]) == (
        "1",
        True,
        7,
        {"loss": 0.5},
    )

    copy = shutil.copytree(first["path"], tmp_path / "copy")
    manifest = copy / "manifest.json"
    manifest.write_text(manifest.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert "--plugin" in agentd("model", "publish", copy, status=2).stderr
    assert agentd_json("model", "publish", copy, *WITH_DIAL)["version"] == "2"
    assert agentd_json("model", "rollback", "dial")["version"] == "1"
    assert agentd("model", "use", "dial@2").stdout == "dial@2 is current\n"
    assert "its latest are 1, 2" in agentd("model", "use", "dial@3", status=2).stderr

    (Path(first["path"]) / "manifest.json").unlink()
    assert "damaged" in agentd("model", "list").stdout


def test_a_version_that_is_only_stored_never_takes_the_number_of_a_deleted_current_one():
    publish_dial(0.5)
    shutil.rmtree(Store().path("dial", "1"))
    publish_dial(0.9, make_current=False)
    assert Store().path("dial", "2").is_dir() and Store().current("dial") == "1"
