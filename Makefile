# Needs only python3 (3.11 or later) and make: everything else is installed into .venv.

PYTHON ?= python3
VENV ?= .venv
# More than most machines have cores, because most tests wait on processes.
TEST_WORKERS ?= 4

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo docs test lint bench bench-growth chaos soak

# make test ARGS='-k sqlite -x'
test: $(INSTALLED)
	$(BIN)/pytest -n $(TEST_WORKERS) $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(INSTALLED)
	@PATH="$(abspath $(BIN)):$$PATH" sh docs/demo.sh

# The pages that are generated from the code.
docs: $(INSTALLED)
	$(BIN)/python -m tests.support.manual
	$(BIN)/python -m nexjob_cli.config.schema > docs/jobs.schema.json

# make bench ARGS='drain-sqlite --runs 5'
bench: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks $(ARGS)

# make bench-growth ARGS='history blocked --store postgres --rows 100000'
bench-growth: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.growth $(ARGS)

# make chaos ARGS='--database sqlite --seed 1 --faults 500 --jobs 500000'
chaos: $(INSTALLED)
	$(BIN)/python -m tests.chaos $(ARGS)

# make soak ARGS='--database postgres --duration 20m'
soak: $(INSTALLED)
	$(BIN)/python -m tests.chaos.soak $(ARGS)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
