PYTHON ?= python3
BIN = .venv/bin
PACKAGES = import sysconfig; print(sysconfig.get_path("purelib"))

.PHONY: demo test test-hub install

demo: .venv/.installed
	$(BIN)/python -m pipelines run demo --out runs/demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

# KerasHub needs an older Keras, so it gets a small environment on top of the main one.
test-hub: .venv/.installed-hub
	.venv/hub/bin/python -m pytest tests/models -k hub

install: .venv/.installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed

.venv/.installed-hub: .venv/.installed-dev
	$(BIN)/python -m venv .venv/hub
	$(BIN)/python -c '$(PACKAGES)' > "$$(.venv/hub/bin/python -c '$(PACKAGES)')/main.pth"
	.venv/hub/bin/python -m pip install --quiet --editable '.[hub]'
	touch $@
