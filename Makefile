# make run [REPO=URL [CONFIG=FILE]] [PORT=N]   serve that repository, or else the demo
# make test [TESTS='pytest arguments']         run the tests
# make test-fast                               those that need no compiler, server or browser
# make test-thorough                           further seeds, cases and outages, which `make test` leaves out
# make test-postgres                           the dashboard's, on PostgreSQL
# make lock                                    choose new versions for constraints.txt
# make lint                                    ruff, mypy and import-linter
# make install                                 only set up .venv/bin/boundwatch

BIN := .venv/bin
PORT ?= 8000
# Passed through the environment, so that the shell never reads a URL as code.
export REPO CONFIG

PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal

.PHONY: run test test-fast test-thorough test-postgres lint lock install

run: install
ifdef REPO
	@$(BIN)/boundwatch toolkit >/dev/null
	@$(BIN)/boundwatch track $${CONFIG:+--config "$$CONFIG"} -- "$$REPO" >/dev/null
	@exec $(BIN)/boundwatch serve --port $(PORT)
else
	@exec $(BIN)/boundwatch serve --port $(PORT) --demo
endif

test: .venv/.dev
	@$(BIN)/boundwatch toolkit >/dev/null || echo "The tests that need nvcc will be skipped."
	$(PYTEST) $(TESTS)

test-fast: .venv/.dev
	$(PYTEST) -m fast

test-thorough: .venv/.dev
	$(PYTEST) -m thorough

test-postgres: .venv/.dev
	BOUNDWATCH_TEST_POSTGRES=1 $(PYTEST) tests/dashboard $(TESTS)

lock: .venv/.dev
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	@sh deploy/install.sh
	@touch $@

.venv/.dev: pyproject.toml constraints.txt
	@sh deploy/install.sh dev
	@touch $@ .venv/.installed
