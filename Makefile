# The first Python that is 3.12 or newer. Name another with `make PYTHON=...`.
NEW_ENOUGH = -c 'import sys; sys.exit(sys.version_info < (3, 12))' >/dev/null 2>&1
PYTHON ?= $(shell for p in python3.12 python3.13 python3 python python3.14 $$HOME/.pyenv/versions/3.1[2-9]*/bin/python; \
	do "$$p" $(NEW_ENOUGH) && echo "$$p" && break; done)
BIN = .venv/bin

.PHONY: install demo test lint analyses

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "bayesbandit needs Python 3.12 or newer: https://www.python.org/downloads/"; exit 1; }
	test -x $(BIN)/python || "$(PYTHON)" -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/bayesbandit demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

analyses: install
	$(BIN)/python analyses/kaufmann_talk.py
	$(BIN)/python analyses/lal_talk.py
