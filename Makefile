PYTHON ?= python3
BIN := .venv/bin
PACKAGES := base cli models net runtime skills training trees worlds

.PHONY: run test lint bench

run: .venv/installed
	$(BIN)/agentd --tree craft_pickaxe.yaml

test: .venv/installed
	$(BIN)/pytest -n 2

lint: .venv/installed build/view
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/view $(BIN)/lint-imports --no-cache

bench: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

# mypy and editors find agentd.worlds and its siblings through these links.
build/view:
	mkdir -p $@/agentd
	$(foreach package,$(PACKAGES),ln -s ../../../$(package) $@/agentd/$(package);)
