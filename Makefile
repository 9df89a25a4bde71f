# Every target sets up what it needs in .venv. PYTHON picks the interpreter, and TORCH the torch.
PYTHON ?= python3
TORCH ?= torch==2.13.0
VENV ?= .venv

BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
REQUIREMENTS := import tomllib; \
	print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")
CXX_FILES = $(shell find csrc tests bench -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

.PHONY: build demo test bench soak lint format clean

build: $(VENV)/installed
	$(BIN)/python setup.py --quiet build_ext --inplace

demo: build
	$(BIN)/python -m torchpqc demo

test: build $(VENV)/with-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4

bench: build $(VENV)/with-bench
	$(BIN)/python -m bench

soak: build $(VENV)/with-bench
	$(BIN)/python -m soak

lint: $(VENV)/with-lint $(VENV)/with-bench
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/mypy

format: $(VENV)/with-lint
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	$(BIN)/clang-format -i $(CXX_FILES)

clean:
	rm -rf build torchpqc/*.so

# The build requirements go into the environment itself, so that rebuilds are incremental.
$(VENV)/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("torchpqc needs Python 3.11 or newer: set PYTHON")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -c '$(REQUIREMENTS)' > $(VENV)/build-requirements.txt
	$(PIP) '$(TORCH)' -r $(VENV)/build-requirements.txt
	$(PIP) --no-build-isolation --editable .
	touch $@

$(VENV)/with-%: $(VENV)/installed
	$(PIP) --no-build-isolation --editable '.[$*]'
	touch $@
