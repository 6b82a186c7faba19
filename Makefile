PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint constraints.txt --editable
PACKAGES := base cli models net runtime skills training trees worlds

.PHONY: run test lint bench

run: .venv/playable
	$(BIN)/agentd --tree craft_pickaxe.yaml

test: .venv/installed
	$(BIN)/pytest -n 2

lint: .venv/installed build/view
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/view $(BIN)/lint-imports --no-cache

bench: .venv/installed
	$(INSTALL) '.[bench]' --quiet
	$(BIN)/python -m benchmarks

# Only what playing needs.
.venv/playable: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

# Also training, Dask and the development tools.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[dev]'
	touch .venv/playable $@

# mypy and editors find agentd.worlds and its siblings through these links.
build/view:
	mkdir -p $@/agentd
	$(foreach package,$(PACKAGES),ln -s ../../../$(package) $@/agentd/$(package);)
