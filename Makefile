# Each target builds what it needs in .venv, with the tested versions.
PYTHON ?= python3
BIN := .venv/bin
# Installing is quicker without compiling every module, as long as those in use are cached.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs bench

# Each game's best quick learner, for a fixed number of steps. SECONDS_A_GAME sets a time instead.
demo: .venv/.train
	@set -e; for lesson in "skyjo skyjo-td 600000" "kaboo kaboo 1500000"; do \
		set -- $$lesson; run=runs/demo-$$1-$$(date +%Y%m%d-%H%M%S); \
		$(BIN)/cardrl train $$2 --out $$run --set $(if $(SECONDS_A_GAME),seconds=$(SECONDS_A_GAME),steps=$$3); \
		for bot in greedy expert; do $(BIN)/cardrl eval $$1 $$run $$bot --games 1000; echo; done; \
	done

test: .venv/.dev
	$(BIN)/cardrl compile
	$(BIN)/python -m pytest -rsfE --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy
	npx --yes @biomejs/biome@2.6.11 ci

# Any warning, such as one of a broken link or anchor, fails the build.
docs: .venv/.dev
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs site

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
