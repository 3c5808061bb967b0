# Each target makes the virtual environment that it needs; only Python 3.11+ and make are assumed.
PYTHON ?= python3
VENV ?= .venv
DEMO_VENV ?= .venv-demo
BIN := $(abspath $(VENV))/bin

.PHONY: demo test lint reference bench

demo: $(DEMO_VENV)/.installed
	PATH="$(abspath $(DEMO_VENV))/bin:$$PATH" scripts/demo build/demo

test: $(VENV)/.installed
	$(BIN)/pytest -n auto $(PYTEST_ARGS)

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
	touch $@

$(DEMO_VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO_VENV)
	$(DEMO_VENV)/bin/python -m pip install --quiet --editable ".[demo]"
	touch $@
