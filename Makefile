PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-live lint

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: .venv/ready
	$(BIN)/python scripts/demo.py

# One thread for each worker: numerical libraries that fight over cores run many times slower.
test: .venv/ready
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

test-live: .venv/ready
	$(BIN)/pytest -m live

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
