PYTHON ?= python3
BIN := .venv/bin
OLDEST := build/oldest
# A test process for each core does more than threads within one. Four at most, since each loads torch.
# They start many interpreters, which must be free to keep the bytecode that the installation left uncompiled.
run_tests = PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(1)/pytest -q -n auto --maxprocesses 4 --dist loadfile

.PHONY: demo docs pytest static-checks test test-oldest

demo: .venv/product
	mkdir -p build
	$(BIN)/python examples/weather_station.py build/station.csv
	$(BIN)/gapweave fill build/station.csv -o build/station-filled.csv --report build/report.html

# The manual as a site, in build/site. A broken link or docstring fails it.
docs: .venv/development
	$(BIN)/mkdocs build

# Side by side, since the static checks alone would leave all cores but one idle.
test: .venv/development
	$(MAKE) --jobs 2 --output-sync --keep-going pytest static-checks

pytest: .venv/development
	$(call run_tests,$(BIN))

static-checks: .venv/development docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The tests, with each dependency at the lowest version that pyproject.toml allows. Needs Python 3.11.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	grep -oE '"[^" ]+>=[0-9.]+"' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > $(OLDEST)/floors.txt
	$(OLDEST)/bin/pip install --quiet --no-compile --constraint $(OLDEST)/floors.txt --editable '.[neural,dask,xarray]' \
		$$(grep -E '^(adbc|duckdb|hypothesis|pypdf|pytest|selenium)' requirements-dev.txt) polars
	$(call run_tests,$(OLDEST)/bin)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --constraint requirements-dev.txt --editable .
	touch $@

.venv/development: .venv/product
	$(BIN)/pip install --quiet --no-compile --requirement requirements-dev.txt
	touch $@
