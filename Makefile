# Each target makes the environment that it needs.
PYTHON ?= python3

.PHONY: demo test lint

demo: .venv/ready
	.venv/bin/copycar demo

test: .venv-dev/ready
	OMP_NUM_THREADS=1 .venv-dev/bin/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv-dev/ready
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -e ".[train]"
	touch $@

.venv-dev/ready: pyproject.toml
	$(PYTHON) -m venv .venv-dev
	.venv-dev/bin/pip install --quiet -e ".[train,dev,ray]"
	command -v chromium || .venv-dev/bin/playwright install chromium || (apt-get update && apt-get install -y chromium)
	touch $@
