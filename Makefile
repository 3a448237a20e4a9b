PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo serve test test-slow lint

demo: $(VENV)/.installed
	$(BIN)/asktell demo

serve: $(VENV)/.installed
	$(BIN)/asktell serve

test: $(VENV)/.installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow" $(ARGS)

test-slow: $(VENV)/.installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 -m slow $(ARGS)

lint: $(VENV)/.installed-test $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/hadolint Dockerfile

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@
