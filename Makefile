PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/product
	mkdir -p build
	$(BIN)/python examples/weather_station.py build/station.csv
	$(BIN)/gapweave fill build/station.csv -o build/station-filled.csv

test: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable .
	touch $@

.venv/development: .venv/product
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@
