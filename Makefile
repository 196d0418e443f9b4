# Each target first sets up a virtual environment from the pinned versions, if it has to.

PYTHON ?= python3
VENV ?= .venv
# The build of JAX: cpu, cuda or tpu.
ACCELERATOR ?= cpu
# More flags for `make train` or `make bench`, such as ARGS="--seed 1".
ARGS ?=
OUT ?= runs/hex5

ifeq ($(filter $(ACCELERATOR),cpu cuda tpu),)
$(error ACCELERATOR must be cpu, cuda or tpu, not "$(ACCELERATOR)")
endif

BIN := $(VENV)/bin
PLATFORM := $(if $(filter cuda,$(ACCELERATOR)),--platform gpu)$(if $(filter tpu,$(ACCELERATOR)),--platform tpu)
INSTALLED := $(VENV)/installed-$(ACCELERATOR)

.PHONY: train install lab notebooks test test-slow test-notebooks lint bench pins

train: install
	$(BIN)/python train.py hex5 --out "$(OUT)" $(PLATFORM) $(ARGS)
	$(BIN)/gibbszero report "$(OUT)"

install: $(INSTALLED)

lab: $(VENV)/installed-notebooks
	$(BIN)/jupyter lab --ip 127.0.0.1 notebooks

notebooks: $(VENV)/installed-dev
	$(BIN)/python notebooks/execute.py --save

test-notebooks: $(VENV)/installed-dev
	$(BIN)/python notebooks/execute.py

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -m slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for study in experiments/*/ notebooks/; do $(BIN)/mypy $$study || exit 1; done

bench: $(VENV)/installed-dev
	$(BIN)/python benchmarks/bench.py $(ARGS)

# Pins the newest versions for every supported Python. Needs uv.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --upgrade \
		--no-header --no-annotate --quiet -o constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "GibbsZero needs Python 3.11 or later: set PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(if $(filter-out cpu,$*),[$*])'
	touch $@

$(VENV)/installed-dev $(VENV)/installed-notebooks: | $(INSTALLED)
