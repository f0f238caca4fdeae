PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test quick lowest lint words image starter-results bench

install: .venv/installed

run: .venv/installed
	$(BIN)/kattn app $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

# For use between commits: no browser, no other process and no real model.
quick: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

# The tests again, with every dependency at the lowest version that pyproject.toml allows, in the environment LOWEST.
LOWEST ?= .venv-lowest
lowest:
	test -x $(LOWEST)/bin/python || $(PYTHON) -m venv $(LOWEST)
	sed -n 's/^    "\(.*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > $(LOWEST)/lowest.txt
	$(LOWEST)/bin/python -m pip install -r $(LOWEST)/lowest.txt -r requirements-dev.txt -e .
	$(LOWEST)/bin/python -m pytest -n 2 --dist worksteal $(ARGS)

words: .venv/installed
	$(BIN)/python .ci/words.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/words.py --check
	$(BIN)/hadolint Dockerfile

# After a change to the starter, the sample, a scan, the edits or the atlas. tests/test_starter_results.py says when.
starter-results: .venv/installed
	$(BIN)/python .ci/starter_results.py

# As root, with Debian's buildah and mmdebstrap. TORCH is the Dockerfile's.
TORCH ?= cpu
image: .venv/installed-dev
	$(BIN)/python .ci/check_image.py TORCH=$(TORCH)

# DATA is a labelled corpus of 500 or more sentences. ONLY picks benchmarks by name.
DATA ?= klue/klue:ner:validation
ONLY ?= launching scanning atlas tagging explaining ablation training growth documents dashboard visitors classroom endurance precision
bench: .venv/installed-dev
	for name in $(ONLY); do PYTHONPATH=tests $(BIN)/python benchmarks/$$name.py "$(DATA)" || exit; done

.venv/installed: requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(BIN)/python -m pip install -r requirements-dev.txt
	touch $@
