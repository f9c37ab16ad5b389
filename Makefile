# Each target builds what it needs in .venv, with the tested versions.
PYTHON ?= python3
SECONDS_A_GAME ?= 60
BIN := .venv/bin
# Installing is quicker without compiling every module, as long as those in use are cached.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench

demo: .venv/.train
	@set -e; for game in skyjo kaboo; do \
		run=runs/demo-$$game-$$(date +%Y%m%d-%H%M%S); \
		$(BIN)/cardrl train $$game --seconds $(SECONDS_A_GAME) --out $$run; \
		$(BIN)/cardrl eval $$game $$run greedy --games 2000; \
		echo; \
	done

test: .venv/.dev
	$(BIN)/python -m tests.warm_up
	$(BIN)/python -m pytest -rsfE --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy
	npx --yes @biomejs/biome@2.6.11 ci

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(PARTS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cardrl needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.train .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@

.venv/.bench: .venv/.dev benchmarks/requirements.txt
	$(BIN)/python -m pip install --quiet --constraint constraints.txt -r benchmarks/requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps rlskyjo==1.0.0
	@touch $@
