PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest/bin

PORT ?= 8080

.PHONY: demo airflow test test-slow test-lowest test-live lint bench

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# The lowest version of each dependency that pyproject.toml allows, beside the providers for warehouses.
# pip installs PyTorch, so that its settings choose the build, and uv keeps it.
.venv-lowest/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear .venv-lowest
	$(LOWEST)/pip install --quiet --no-deps --no-compile --constraint constraints.txt torch uv
	$(LOWEST)/uv pip install --quiet --python $(LOWEST)/python --resolution lowest-direct --editable . --group lowest
	touch $@

demo: .venv/ready
	$(BIN)/python -m scripts.demo

airflow: .venv/ready
	$(BIN)/python -m scripts.local_airflow --port $(PORT)

# Secrets for docker-compose.yml. The databases keep the first ones, so an existing file is never replaced.
.env:
	umask 077 && $(PYTHON) scripts/new_secrets.py > $@.new && mv $@.new $@

# One thread for each worker: numerical libraries that fight over cores run many times slower.
test: .venv/ready
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(PYTEST_OPTIONS)

# Whole releases of the real data in CAMPUSGATE_TEST_DATA, and long simulations.
test-slow: .venv/ready
	OMP_NUM_THREADS=1 $(BIN)/pytest -m slow --numprocesses=auto --maxprocesses=4

# Between them these use every dependency, and run each kind of release.
LOWEST_TESTS ?= tests/providers tests/kinds/test_contract.py tests/analyses tests/ledger tests/cli \
	tests/airflow/test_request_form.py tests/censoring/test_censors.py tests/gates/test_own_suites.py \
	tests/live/test_destinations.py tests/sources/test_export_faults.py tests/sources/test_one_select.py \
	tests/sources/test_reader.py tests/statistics/test_tables.py tests/synthesis/test_privacy.py \
	tests/synthesis/test_search.py

# Needs MariaDB's server, and its client library to build the driver. .ci/run installs them on Debian.
test-lowest: .venv-lowest/ready
	OMP_NUM_THREADS=1 $(LOWEST)/pytest -m "not slow" --numprocesses=auto --maxprocesses=4 --dist=loadfile \
		$(PYTEST_OPTIONS) $(LOWEST_TESTS)

# Needs PostgreSQL, Redis, Chromium and Docker Compose's client. .ci/run installs them on Debian.
test-live: .venv/ready
	OMP_NUM_THREADS=1 $(BIN)/pytest -m live tests/live

# DATA is the folder of public data sets. docs/performance.md says how to install the peers; missing ones are skipped.
bench: .venv/ready
	@test -n "$(DATA)" || { echo "Usage: make bench DATA=FOLDER [PEERS=PYTHON] [MOSTLYAI=PYTHON] [RSCRIPT=RSCRIPT]"; exit 2; }
	$(BIN)/python benchmarks/whole_job.py $(DATA)
	$(BIN)/python benchmarks/year_of_requests.py $(DATA)
	$(BIN)/python benchmarks/long_service.py
	PYTHONPATH=. $(BIN)/python benchmarks/doors.py $(DATA)
	$(BIN)/python benchmarks/loading.py --oulad $(DATA)/oulad
	$(BIN)/python benchmarks/matching.py $(DATA)
	$(BIN)/python benchmarks/fairness_speed.py
	$(BIN)/python benchmarks/anonymity.py $(DATA) $(if $(PEERS),--peers $(PEERS))
	$(BIN)/python benchmarks/structure_search.py $(if $(PEERS),--python $(PEERS)) $(if $(RSCRIPT),--rscript $(RSCRIPT))
	$(BIN)/python benchmarks/pathways.py $(if $(MOSTLYAI),--python $(MOSTLYAI))

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
