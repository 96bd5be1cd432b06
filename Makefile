PYTHON ?= python3
EXTRAS ?= test
BIN = .venv/bin

.PHONY: demo test lint docs

demo: .venv/with-$(EXTRAS)
	$(BIN)/asktell compare branin --strategies lcb,ei,random --plot branin.png

test: .venv/with-$(EXTRAS)
	$(BIN)/pytest -n 2

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/with-dev
	$(BIN)/mkdocs build --strict

.venv/with-%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
