PYTHON ?= python3
PORT ?= $(or $(BETALINE_PORT),8000)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: run test lint openapi bench

run: .venv/installed
	@$(BIN)/python examples/demo.py --port $(PORT)
	$(BIN)/betaline serve --port $(PORT)

# SERVERS=1 adds the tests that need other programs, which .ci/run installs.
test: .venv/installed-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 $(if $(SERVERS),--servers)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: .venv/installed
	$(BIN)/python openapi/generate.py

# These two variables pin OpenBLAS to a slow kernel, for the peers too.
bench: .venv/installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Betaline needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@
