PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
FRAMEWORKS := .venv/.frameworks
# These tests wait for a third of their time, so it takes more workers than cores to keep the cores busy.
IN_PARALLEL = -n $(shell $(PYTHON) -c 'import os; print(os.cpu_count() + 2)') --dist worksteal
THROUGH_A_POOLER := tests/store tests/hooks tests/rollout/test_rollback.py tests/rollout/test_waves.py

.PHONY: demo test integration lint format schemas screenshot bench faults

demo: $(READY)
	@$(BIN)/migrator demo

test: $(READY)
	$(BIN)/pytest $(IN_PARALLEL) -m "not integration and not slow"

integration: $(FRAMEWORKS)
	$(BIN)/pytest -n auto -m "integration or slow"
	$(BIN)/pytest $(IN_PARALLEL) -m "not integration" --store postgres
	$(BIN)/pytest -n auto -m "not integration and not slow" --store pgbouncer $(THROUGH_A_POOLER)

lint: $(FRAMEWORKS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

schemas: $(READY)
	$(BIN)/python -m migrator.api.schemas schemas

screenshot: $(READY)
	$(BIN)/python -m tests.tui.screenshot docs/console.svg

bench: $(READY)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[parquet]"
	$(BIN)/python -m tests.benchmarks $(ONLY)

faults: $(FRAMEWORKS)
	$(BIN)/python -m tests.faults.campaign --runs 200

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "migrator needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	@$(BIN)/python -m compileall -q migrator
	@touch $@

$(FRAMEWORKS): $(READY)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[integration]"
	@touch $@
