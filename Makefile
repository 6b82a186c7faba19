PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint constraints.txt --editable
PACKAGES := base cli models net runtime skills training trees worlds

.PHONY: run test lint bench luanti test-luanti

run: .venv/playable
	$(BIN)/agentd --tree craft_pickaxe.yaml

test: .venv/installed
	$(BIN)/pytest -n 2

lint: .venv/installed build/view
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package agentd --package benchmarks.luanti
	PYTHONPATH=build/view $(BIN)/lint-imports --no-cache

bench: .venv/installed
	$(INSTALL) '.[bench]' --quiet
	$(BIN)/python -m benchmarks

# Both install Debian's minetest if it is missing. For options: make luanti ARGS=--help
luanti: .venv/playable
	$(BIN)/python -m benchmarks.luanti $(ARGS)

test-luanti: .venv/installed
	$(BIN)/pytest tests/luanti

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
