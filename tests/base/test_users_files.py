"""Every command that writes, against a target that holds the user's own files."""

import inspect
import json
import os
import resource
import signal
import stat
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from agentd.base.errors import InputError
from agentd.base.files import output_file
from agentd.cli.main import _app
from support.commands import agentd, agentd_json
from support.dials import TREE, WITH_DIAL, publish_dial
from support.trees import record, spec_of

DIAL_TREE = ("--tree", TREE, "--set", "task.name=build", *WITH_DIAL)
JOB = ["job.json", "metrics.jsonl", "metrics.csv", "metrics.png", "checkpoint-500/weights.pt"]
JOB += ["candidate/manifest.json", "candidate/weights.safetensors", "start/manifest.json"]
KEYS = ["server.key", "client.key", "client.key_secret", "allowed/local.key"]

# Each command's arguments, and the names in the folder `out` that it has a use for.
WRITERS = {
    "train": (["dial", *WITH_DIAL, "--threads", 1, "--steps", 2, "--out", "out"], JOB),
    "sweep": (
        ["configs", *WITH_DIAL, "--workers", 1, "--out", "out"],
        ["sweep.json", "ranking.csv", "ranking.png", "metrics.png", "runs/a/metrics.csv"],
    ),
    "eval": (
        [*DIAL_TREE, "--seeds", "0", "--out", "out"],
        ["evaluation.json", "episodes.jsonl", "episodes.csv", "summary.json"],
    ),
    "replay view": (["latest", "out/my_tree.yaml"], ["my_tree.yaml"]),
    "replay export": (["latest", "out/log.jsonl"], ["log.jsonl"]),
    "blueprint show": (["wall.yaml", "--out", "out/wall.png", "--width", 64], ["wall.png"]),
    "blueprint convert": (["wall.yaml", "out/wall.schem"], ["wall.schem"]),
    "see": (["shot.png", "--out", "out/seen.png"], ["seen.png"]),
    "keys": (["--keys", "out"], KEYS),
    "keys add": (
        ["laptop", "--keys", "out"],
        ["clients/laptop/server.key", "clients/laptop/client.key_secret"],
    ),
}
# These keep only agentd's own state, or make sockets. Tests below give some of them a user's path.
WITHOUT_OUTPUTS = {"run", "world sim", "world minerl", "world malmo", "world setup", "keys remove"}
WITHOUT_OUTPUTS |= {"model publish", "model use", "model rollback"}
READERS = {"check", "nodes", "doctor", "model list", "blueprint info", "ctl"}
READERS |= {"replay list", "replay show", "replay verify"}
BYSTANDERS = ["notes.txt", ".lock", ".summary.json.draft", ".metrics.csv.draft", ".my_tree.yaml.part"]


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    """A working folder with an input for each command."""
    monkeypatch.chdir(tmp_path)
    publish_dial(0.6)
    record(spec_of(tmp_path, "tree: {wait: 3}"))
    put("wall.yaml", "legend: {R: red_wool}\nlayers: [RR]")
    put("configs/a.yaml", "{job: dial, steps: 1}")
    Image.fromarray(np.zeros((64, 64, 3), np.uint8)).save("shot.png")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


def put(path, text="the user's own"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


def contents(folder="out"):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def call(command, *more):
    """In this process, since there are dozens of cases."""
    _app()([*command.split(), *map(str, [*WRITERS.get(command, [[]])[0], *more])])


def commands(app, words=()):
    if words and app.default_command:
        yield " ".join(words), app.default_command
    for name in app:
        if not name.startswith("-"):
            yield from commands(app[name], (*words, name))


def test_every_command_is_listed_here_and_each_that_writes_takes_force():
    found = {name: function for name, function in commands(_app()) if not name.startswith("ctl ")}
    assert {*found, "ctl"} == {*WRITERS, *WITHOUT_OUTPUTS, *READERS}
    for name, function in found.items():
        parameters = inspect.signature(function).parameters
        assert ("force" in parameters) == (name in WRITERS), name
        assert "out" not in parameters or name in WRITERS, name


@pytest.mark.parametrize("linked", [False, True], ids=["file", "link"])
@pytest.mark.parametrize(("command", "name"), [(key, name) for key in WRITERS for name in WRITERS[key][1]])
def test_a_file_in_the_way_is_named_and_nothing_is_touched(command, name, linked):
    if command == "keys add":
        call("keys")
    mine = put(f"out/{name}")
    if linked:
        mine.symlink_to(mine.rename("elsewhere").absolute())
    before = contents()
    with pytest.raises(InputError, match=f"out/{name.split('/')[0]}.* exists already.*--force"):
        call(command)
    assert contents() == before


@pytest.mark.parametrize("command", WRITERS)
def test_force_replaces_only_what_is_in_the_way_and_then_the_command_may_be_repeated(command):
    if command == "keys add":
        call("keys")
    in_the_way = [put(f"out/{name}") for name in WRITERS[command][1]]
    bystanders = [put(f"out/{name}") for name in BYSTANDERS]
    call(command, "--force")
    if command == "keys add":
        call("keys remove", "laptop", "--keys", "out")
    call(command, *["--fresh"] * (command == "train"))
    assert in_the_way[0].read_bytes() != b"the user's own"
    assert {path.read_text() for path in [*bystanders, *Path("out").glob("checkpoint-500/*")]} == {
        "the user's own"
    }


@pytest.mark.parametrize(
    ("command", "name", "again"),
    [
        ("replay view", "my_tree.yaml", []),
        ("eval", "episodes.csv", []),
        ("train", "metrics.csv", ["--fresh"]),
        ("train", "metrics.jsonl", ["--fresh"]),
    ],
)
def test_an_output_that_the_user_has_changed_is_theirs(command, name, again):
    Path("out").mkdir()
    call(command)
    with Path("out", name).open("a") as file:
        file.write("my remarks")
    before = contents()
    with pytest.raises(InputError, match=name):
        call(command, *again)
    assert contents() == before


def test_one_command_does_not_replace_the_output_of_another():
    Path("out").mkdir()
    call("blueprint show")
    with pytest.raises(InputError, match="exists already"):
        _app()(["see", "shot.png", "--out", "out/wall.png"])
    call("blueprint convert")
    with pytest.raises(InputError, match="exists already"):
        _app()(
            [
                "blueprint",
                "convert",
                str(put("other.yaml", "legend: {S: stone}\nlayers: [S]")),
                "out/wall.schem",
            ]
        )


def test_not_even_force_replaces_the_input():
    os.link("wall.yaml", "same.schem")
    said = agentd("blueprint", "convert", "wall.yaml", "same.schem", "--force", status=2).stderr
    assert ("made from" in said, "red_wool" in Path("same.schem").read_text()) == (True, True)


def test_an_output_may_be_a_pipe_an_empty_file_or_standard_output_that_appends():
    export = ("replay", "export", "latest", "--format", "jsonl", "--out")
    piped = agentd(*export, "/dev/stdout").stdout
    agentd(*export, put("empty", ""))
    log = put("log", "earlier\n")
    agentd(*export, "/dev/stdout", preexec_fn=lambda: os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 1))
    assert json.loads(piped.splitlines()[0])["topic"]
    assert (Path("empty").read_text(), log.read_text()) == (piped, "earlier\n" + piped)


def test_a_file_that_appears_during_the_work_is_spared():
    with pytest.raises(InputError, match="exists already"), output_file(Path("a"), "test", False, Path("b")):
        put("a")
    assert (Path("a").read_text(), list(Path().glob(".agentd-*"))) == ("the user's own", [])


def full_disk(room):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)), "status": 1}


def test_a_full_disk_leaves_the_earlier_output():
    Path("out").mkdir()
    call("replay view")
    before = contents()
    assert "cannot write" in agentd("replay", "view", *WRITERS["replay view"][0], **full_disk(100)).stderr
    assert contents() == before


@pytest.mark.parametrize("room", [0, 200])
def test_keys_can_be_made_after_a_full_disk(room, home):
    agentd("keys", **full_disk(room))
    assert list(agentd_json("keys")["clients"]) == ["local"]
    modes = {stat.S_IMODE(path.stat().st_mode) for path in home.glob("keys/*.key_secret")}
    assert (modes, stat.S_IMODE((home / "keys").stat().st_mode)) == ({0o600}, 0o700)


def test_removing_a_client_spares_the_users_files_beside_its_keys():
    call("keys add")
    notes = put("out/clients/laptop/notes.txt")
    call("keys remove", "laptop", "--keys", "out")
    assert list(notes.parent.iterdir()) == [notes]


@pytest.mark.parametrize(
    "arguments",
    [
        ("world", "sim", "--bind", "ipc://{}"),
        ("run", "--tree", "craft_pickaxe.yaml", "--control", "ipc://{}"),
        ("eval", "--tree", "craft_pickaxe.yaml", "--record", "{}"),
        ("model", "publish", "{}"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_users_file_is_taken_for_neither_a_socket_nor_a_folder(arguments):
    mine = put("mine").absolute()
    assert "mine" in agentd(*(each.format(mine) for each in arguments), status=2).stderr
    assert mine.read_text() == "the user's own"
