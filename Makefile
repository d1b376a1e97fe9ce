PYTHON ?= python3
BIN := .venv/bin
PORT ?= 8000

# uv is several times as fast, but does not read pip's settings, such as a mirror.
packages = $(BIN)/uv pip install --quiet --compile-bytecode --python .venv $(1) || $(BIN)/python -m pip install --quiet $(1)

.PHONY: install demo test test-postgresql lint docs reference keep lock

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements-dev.txt uv
	$(call packages,-r requirements-dev.txt)
	$(call packages,--no-deps --editable .)
	touch $@

demo: install
	$(BIN)/sidewise demo --port $(PORT)

PYTEST := pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
PACKAGES = $(shell ls */__init__.py | grep -v ^tests/ | xargs dirname | paste -sd,)
test test-postgresql: export OPENBLAS_NUM_THREADS = 1

test: install
	-.ci/install-programs
	$(BIN)/python -m slipcover --source $(PACKAGES) --json --out .venv/coverage.json -m $(PYTEST)
	$(BIN)/python -m tests.support.coverage_table .venv/coverage.json

# The pages, the API and the plain SQL. Whole installations on PostgreSQL are part of `make test`.
ON_POSTGRESQL ?= tests/site tests/annotate tests/publishing tests/studies/test_dealing.py

test-postgresql: install
	$(BIN)/python -m tests.support.on_postgresql $(BIN)/$(PYTEST) -m "database and not real_data" \
		--ignore tests/site/test_demo.py $(ON_POSTGRESQL)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/djhtml --tabwidth 2 --check templates annotate/questions
	! LC_ALL=C.UTF-8 grep -rnE '.{121}' --include '*.html' --include '*.jinja' templates annotate/questions

docs: install
	$(BIN)/zensical build --clean --strict

reference: install
	$(BIN)/python -m tests.compatibility.reference

keep: install
	$(BIN)/python -m tests.compatibility.keep

LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock"

lock:
	$(LOCK) --output-file requirements.txt
	$(LOCK) --extra dev --constraint requirements.txt --output-file requirements-dev.txt
