PYTHON ?= python3
EXTRAS ?= test
BIN = .venv/bin
LOWEST = build/lowest
# The manual passes through each feature, and the adapters depend most on versions.
CORE_TESTS = tests/test_docs.py::test_page tests/test_optimizer.py tests/test_optuna.py tests/test_sklearn.py

.PHONY: demo test test-lowest lint docs

demo: .venv/with-$(EXTRAS)
	$(BIN)/asktell compare branin --strategies lcb,ei,random --plot branin.png

test: .venv/with-$(EXTRAS)
	$(BIN)/pytest -n 2

test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest -n 2 $(CORE_TESTS)

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python .ci/typecheck_manual.py

docs: .venv/with-dev
	$(BIN)/mkdocs build --strict

.venv/with-%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@

$(LOWEST)/installed: pyproject.toml constraints.txt .ci/lowest.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python .ci/lowest.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install --quiet --constraint constraints.txt --constraint $(LOWEST)/constraints.txt --editable '.[test]'
	touch $@
