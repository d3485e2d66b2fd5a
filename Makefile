PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# pip compiles nothing below, so Python must keep the bytecode of what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test lint test-live bench docs pins

demo: .venv/.run
	$(BIN)/bq-steward demo

check: lint
	$(BIN)/pytest -q -n auto -m "not server"

test: lint
	$(BIN)/pytest -n auto --dist loadgroup

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for main in functions/*/main.py; do $(BIN)/mypy $$main || exit 1; done
	$(BIN)/lint-imports

# Creates and drops datasets in PROJECT, with your Application Default Credentials.
LOCATION ?= US
test-live: .venv/.run
	@test -n "$(PROJECT)" || { echo "Name a scratch project: make test-live PROJECT=my-project"; exit 2; }
	$(BIN)/bq-steward selftest --project "$(PROJECT)" --location "$(LOCATION)" --yes

BENCH ?= purge pricing pricing_advice erasure refusals unused notices views discover slack page histories faults
bench: .venv/.dev
	$(if $(FIDES),$(BIN)/python -m tests.bench.views_names "$(FIDES)")
	missed=0; for job in $(BENCH); do $(BIN)/python -m tests.bench.$$job || missed=1; done; exit $$missed

# Rewrites docs/reference and steward.schema.json from the code.
docs: .venv/.dev
	$(BIN)/python -m tests.docs.reference

# Rewrites the pins from pyproject.toml and each *.in.
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
pins: .venv/.dev
	$(COMPILE) pyproject.toml --extra dev -o requirements/dev.txt
	$(COMPILE) pyproject.toml -c requirements/dev.txt -o requirements/run.txt
	$(COMPILE) requirements/dbt.in -o requirements/dbt.txt
	for f in functions/*/; do $(COMPILE) $${f}requirements.in -c requirements/run.txt -o $${f}requirements.txt || exit 1; done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "bq-steward needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -r $< -e .
	touch $@
