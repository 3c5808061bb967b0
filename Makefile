# Each target makes the virtual environment that it needs; only Python 3.11+ and make are assumed.
PYTHON ?= python3
VENV ?= .venv
DEMO_VENV ?= .venv-demo
BENCH_VENV ?= .venv-bench
BIN := $(abspath $(VENV))/bin

.PHONY: demo faults fuzz mutants fixtures test test-pythons test-user test-install lint reference bench

demo: $(DEMO_VENV)/.installed
	rm -rf build/demo
	PATH="$(abspath $(DEMO_VENV))/bin:$$PATH" scripts/demo build/demo

test: $(VENV)/.installed
	$(BIN)/pytest -n auto $(PYTEST_ARGS)

test-pythons:
	for version in 3.11 3.12 3.13; do $(MAKE) test PYTHON=python$$version VENV=.venv-$$version || exit; done

test-user: $(VENV)/.installed
	PATH="$(BIN):$$PATH" scripts/test-as-user $(PYTEST_ARGS)

test-install: $(VENV)/.installed
	PATH="$(BIN):$$PATH" scripts/test-install

# The long passes cap each process at 4 GiB of data, and each test at half an hour.
LONG := ulimit -d 4194304 && HYPOTHESIS_PROFILE=long $(BIN)/pytest -q -p tests.faults.tally --timeout 1800

faults: $(VENV)/.installed
	$(LONG) -n auto tests/faults $(PYTEST_ARGS)

fuzz: $(VENV)/.installed
	$(LONG) -n auto -m hypothesis $(PYTEST_ARGS)

# mutmut is kept apart, since its dependencies would change those of the tests.
mutants: $(VENV)/.installed
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target $(VENV)/mutmut mutmut==3.10.0
	PYTHONPATH=$(abspath $(VENV))/mutmut $(BIN)/python scripts/mutants.py $(FILES)

fixtures: $(VENV)/.installed
	$(BIN)/python -m scripts.freeze_fixtures $(if $(REPLACE),--replace)

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Like each peer, evidence is installed as a user would have it: from a wheel, apart from the tests' packages.
bench: $(VENV)/.installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(BENCH_VENV)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BENCH_VENV) \
		--reinstall-package evidence-replay ".[demo,pdf,rebuild]"
	$(BENCH_VENV)/bin/python -m benchmarks $(BENCH_ARGS)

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
