PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench-install

demo: .venv/installed
	$(BIN)/python examples/guard_a_run.py
	@echo
	$(BIN)/chary audit answers --score judge
	@echo
	$(BIN)/chary run household

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

bench-install: .venv/installed-test .venv/installed-bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@ .venv/installed
