# Each target makes the virtual environment that it needs; only Python 3.11+ and make are assumed.
PYTHON ?= python3
VENV ?= .venv
DEMO_VENV ?= .venv-demo
BIN := $(abspath $(VENV))/bin

.PHONY: demo test test-pythons test-user test-install lint reference bench

demo: $(DEMO_VENV)/.installed
	PATH="$(abspath $(DEMO_VENV))/bin:$$PATH" scripts/demo build/demo

test: $(VENV)/.installed
	$(BIN)/pytest -n auto $(PYTEST_ARGS)

test-pythons:
	for version in 3.11 3.12 3.13; do $(MAKE) test PYTHON=python$$version VENV=.venv-$$version || exit; done

test-user: $(VENV)/.installed
	PATH="$(BIN):$$PATH" scripts/test-as-user $(PYTEST_ARGS)

test-install: $(VENV)/.installed
	PATH="$(BIN):$$PATH" scripts/test-install

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

reference: $(VENV)/.installed
	$(BIN)/python scripts/write_reference.py

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[test,lint]"
	$(BIN)/python -m compileall -q evidence verify bundle replay evidence_cli
	touch $@

$(DEMO_VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO_VENV)
	$(DEMO_VENV)/bin/python -m pip install --quiet --editable ".[demo]"
	touch $@
