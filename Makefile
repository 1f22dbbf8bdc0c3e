PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
SOURCE := audit cli client conf contracts core data ledger models privacy report runtime server strategies

.PHONY: run test lint bench tools services

run: .venv/installed
	$(BIN)/hedgerow run experiment=demo

test: .venv/installed-dev tools
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .typing && ln -sfn .. .typing/hedgerow
	MYPYPATH=.typing $(BIN)/mypy $(addprefix -p hedgerow.,$(SOURCE))

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.speed

tools:
	tools/provision

services: .venv/installed tools
	$(BIN)/python tools/services.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ .venv/installed
