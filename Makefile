PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(shell for candidate in python$(PYTHON_VERSION) python3 python "$$(uv python find $(PYTHON_VERSION) 2>/dev/null)"; do \
	"$$candidate" -V 2>&1 | grep -q '^Python $(PYTHON_VERSION)\.' && echo "$$candidate" && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint requirements.lock --editable
# Python's bytecode and Numba's machine code, so that the first real run starts as quickly as any other.
COMPILE := $(BIN)/python -m compileall -q shared services && $(BIN)/chartstream run examples/notes.jsonl >/dev/null

.PHONY: install run test test-unit test-spark chaos bench soak lint format lock schemas

install: .venv/installed

run: install
	@mkdir -p build
	@$(BIN)/chartstream run examples/notes.jsonl --pretty --report build/report.html

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

test-unit: .venv/installed-dev
	$(BIN)/pytest -m "not (kafka or training or browser or public_data or slow or spark)"

test-spark: .venv/installed-dev
	$(BIN)/pip install --quiet --constraint requirements.lock pyspark
	$(BIN)/pytest -m spark tests/pipeline

chaos: .venv/installed-dev
	CHAOS=full $(BIN)/pytest tests/faults --verbose --capture=no

BENCHMARKS := whole_job stream commands tagging context layout coverage monitor drift formats

bench: .venv/installed-dev
	@for name in $(BENCHMARKS); do echo "## $$name"; $(BIN)/python -m benchmarks.$$name || exit; done

soak: .venv/installed-dev
	$(BIN)/python -m benchmarks.soak

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

schemas: install
	$(BIN)/python -m chartstream.kafka.schemas schemas

lock:
	uv pip compile --quiet --universal --upgrade --python-version $(PYTHON_VERSION) --all-extras --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock

# Named for the version, so that an environment made with another Python is replaced.
ENVIRONMENT := $(BIN)/python$(PYTHON_VERSION)

$(ENVIRONMENT):
	$(if $(PYTHON),,$(error Python $(PYTHON_VERSION) was not found: run `uv python install $(PYTHON_VERSION)`, or get it from python.org))
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml requirements.lock | $(ENVIRONMENT)
	@echo "Installing Chartstream into .venv, which takes a minute or two"
	@$(INSTALL) .
	@$(COMPILE)
	@touch $@

# Kept apart from the plain install because torch is a download of several GB.
.venv/installed-dev: pyproject.toml requirements.lock | $(ENVIRONMENT)
	$(INSTALL) '.[train,spacy,dev]'
	@$(COMPILE)
	@touch $@ .venv/installed
