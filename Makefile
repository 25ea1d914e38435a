# Each target installs what it needs into a virtual environment on first use.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv is much the quicker, where there is one. It leaves Python to compile modules on first use.
PIP := $(if $(shell command -v uv),uv pip install --python $(BIN)/python,$(BIN)/python -m pip install)
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench installs newest

demo: $(VENV)/.demo
	$(BIN)/python examples/m3_monthly.py

test: $(VENV)/.test
	$(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ARGS)

installs:
	PYTHON=$(PYTHON) .ci/installs

newest:
	.ci/newest

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(PIP) --quiet --editable ".[$*]"
	touch $@
