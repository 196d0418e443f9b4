# Each target first sets up a virtual environment from the pinned versions, if it has to.

PYTHON ?= python3
VENV ?= .venv
# The build of JAX: cpu, cuda (CUDA 12), cuda13 or tpu.
ACCELERATOR ?= cpu
# What `make train` trains: a preset or a TOML file.
PRESET ?= $(if $(filter cpu,$(ACCELERATOR)),hex5,hex5-accelerator)
OUT ?= runs/$(basename $(notdir $(PRESET)))
# More flags for `make train`, `make bench` or `make accelerator-check`, such as ARGS="--seed 1".
ARGS ?=
# The environment of `make test-newest`.
NEWEST_VENV ?= $(VENV)-newest

ifeq ($(filter $(ACCELERATOR),cpu cuda cuda13 tpu),)
$(error ACCELERATOR must be cpu, cuda, cuda13 or tpu, not "$(ACCELERATOR)")
endif

BIN := $(VENV)/bin
PLATFORM := $(if $(filter cuda%,$(ACCELERATOR)),--platform gpu)$(if $(filter tpu,$(ACCELERATOR)),--platform tpu)
INSTALLED := $(VENV)/installed-$(ACCELERATOR)
SEARCH_AND_CONTRACT := $(addprefix tests/,agents/test_search.py agents/test_walks.py agents/test_paths.py envs/test_contract.py)
# `make -n` would run a line that names $(MAKE) itself.
SUBMAKE = $(MAKE) --no-print-directory
HAS := -c 'import sys; from importlib.util import find_spec; sys.exit(not all(map(find_spec, sys.argv[1:])))'
# The modules by which this build of JAX is known. Either CUDA's plugin will do, since two would clash.
BUILD := jax $(if $(filter cuda%,$(ACCELERATOR)),jax_plugins)$(if $(filter tpu,$(ACCELERATOR)),libtpu)

.PHONY: train install lab notebooks test test-slow test-ci test-newest install-newest test-notebooks lint bench accelerator-check pins

train: install
	$(BIN)/python train.py "$(PRESET)" --out "$(OUT)" $(PLATFORM) $(ARGS)
	$(BIN)/gibbszero report "$(OUT)" $(PLATFORM)

install: $(INSTALLED)

lab: $(VENV)/installed-notebooks
	$(BIN)/jupyter lab --ip 127.0.0.1 notebooks

notebooks: $(VENV)/installed-dev
	$(BIN)/python notebooks/execute.py --save

test-notebooks: $(VENV)/installed-dev
	JAX_PLATFORMS=$${JAX_PLATFORMS-cpu} $(BIN)/python notebooks/execute.py

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -m "slow or ci"

test-ci: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m "ci and not slow"

# The newest JAX needs Python 3.12 or later. Where there is none, these two say so and succeed.
install-newest:
	@if python=$$(.ci/newer-python); then \
		$(SUBMAKE) PYTHON="$$python" VENV="$(NEWEST_VENV)" "$(NEWEST_VENV)/installed-tests"; \
	else echo "There is no Python 3.12 or later, so the newest JAX is not tested."; fi

test-newest: install-newest
	if [ -e "$(NEWEST_VENV)/installed-tests" ]; then "$(NEWEST_VENV)/bin/pytest" -n 2 -m "not slow" $(SEARCH_AND_CONTRACT); fi

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy
	$(BIN)/mypy --explicit-package-bases experiments notebooks docs

bench: $(VENV)/installed-dev
	$(BIN)/python benchmarks/bench.py $(ARGS)

# A compute node may have no network, so this installs nothing if $(VENV) or $(PYTHON) has this build of JAX and pgx.
accelerator-check:
	@if $(BIN)/python $(HAS) $(BUILD) pgx 2>/dev/null; then python="$(BIN)/python"; \
	elif ! $(BIN)/python $(HAS) $(BUILD) 2>/dev/null && $(PYTHON) $(HAS) $(BUILD) pgx; then python="$(PYTHON)"; \
	else python="$(BIN)/python"; $(SUBMAKE) $(VENV)/installed-pgx || exit; fi; \
	$$python benchmarks/accelerator_check.py $(PLATFORM) $(ARGS)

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

$(VENV)/installed-tests: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[pgx]' hypothesis pytest pytest-xdist
	touch $@

$(VENV)/installed-dev $(VENV)/installed-notebooks $(VENV)/installed-pgx: | $(INSTALLED)
