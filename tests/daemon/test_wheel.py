"""The wheel, installed away from the checkout, with this environment's dependencies."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import msgspec

CHECKOUT = Path(__file__).parents[2]
PACKAGES = [path.parent.name for path in CHECKOUT.glob("*/py.typed")]


def test_the_installed_wheel_has_every_file_and_plays(tmp_path, endpoint):
    source, prefix = tmp_path / "source", tmp_path / "venv"
    for package in PACKAGES:
        shutil.copytree(CHECKOUT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    files = {path.relative_to(source) for name in PACKAGES for path in (source / name).rglob("*.*")}

    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True)
    venv.create(prefix)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "--python", prefix, "install", "--no-deps", "--no-compile", wheel], check=True)
    (packages,) = prefix.glob("lib/*/site-packages")
    assert not [str(file) for file in files if not (packages / "agentd" / file).exists()]

    # A folder named in a .pth file is searched, but its own .pth files, and so the checkout, are not.
    (packages / "dependencies.pth").write_text(str(Path(msgspec.__file__).parents[1]))

    def installed(*arguments):
        command = [prefix / "bin/agentd", *arguments, "--json"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path))

    # A test world, since the simulator would have to be compiled again for this copy.
    (tmp_path / "chop.yaml").write_text("tree: {until: {has: log}, act: {attack: 1}}")
    assert installed("--tree", "chop.yaml", "--world", endpoint)["inventory"] == {"log": 1}
    for tree in (packages / "agentd/trees/shipped").glob("*_pickaxe.yaml"):
        installed("check", tree.name)
    assert all(Path(model["path"]).is_relative_to(prefix) for model in installed("model", "list"))
