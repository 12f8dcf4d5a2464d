PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

export ORT_DISABLE_TELEMETRY = 1

.PHONY: demo test lint

demo: $(VENV)/core.installed
	$(BIN)/edgewhale demo

test: $(VENV)/dev.installed
	$(BIN)/pytest -n 2

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/core.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/dev.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
