# `make test-vocab` checks the tokenizers in vocabs/models.toml, and `make test` runs the tests.
#   IMPL    what to test, such as llama.cpp@9222
#   SUITE   quick, full, small, tiny or none
#   MODELS  names from that file, instead of all that are not optional
#   ARGS    more flags for tokparity or pytest
PYTHON ?= python3
VENV ?= .venv
IMPL ?= builtin

# Packages are installed without bytecode, so Python must be free to keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

BIN := $(VENV)/bin
READY := $(VENV)/.ready
DEV_READY := $(VENV)/.dev-ready
KNOWN ?= $(wildcard fixtures/known/$(IMPL).toml)

.PHONY: test-vocab test test-windows sweep calibrate conformance advisories lint bench tables catalogue setup

test-vocab: $(READY)
	$(BIN)/tokparity check $(MODELS) --models vocabs/models.toml --vocab-dir vocabs --impl '$(IMPL)' --verbose \
		$(if $(SUITE),--suite '$(SUITE)') $(if $(KNOWN),--known '$(KNOWN)') --report reports/parity.json $(ARGS)

test: $(DEV_READY)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

sweep: $(DEV_READY)
	$(BIN)/pytest -n auto --maxprocesses 4 -m sweep $(ARGS)

# WINE is a folder for the Windows builds.
WINE ?= $(HOME)/.cache/tokparity-tests/wine
test-windows: $(DEV_READY)
	scripts/set_up_wine.sh '$(WINE)' $(BIN)
	TOKPARITY_WINE='$(WINE)' $(BIN)/pytest -m windows $(ARGS)

calibrate: $(DEV_READY)
	$(BIN)/python scripts/calibrate.py $(MODELS) $(ARGS)

conformance: $(READY)
	$(BIN)/python scripts/conformance.py $(MODELS) $(if $(SUITE),--suite '$(SUITE)') $(ARGS)

advisories: $(DEV_READY)
	$(BIN)/python scripts/derive_advisories.py $(ARGS)
	$(BIN)/python scripts/generate_advisories_page.py

lint: $(DEV_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(DEV_READY)
	PYTHONPATH=tests:fixtures $(BIN)/python benchmarks/bench.py $(ARGS)

tables: $(DEV_READY)
	$(BIN)/python scripts/generate_tables.py
	$(BIN)/python scripts/generate_properties.py
	$(BIN)/python scripts/generate_commands_page.py
	$(BIN)/python scripts/generate_rules_page.py
	$(BIN)/python scripts/generate_advisories_page.py

catalogue: $(DEV_READY)
	$(BIN)/python -m scripts.generate_catalogue

setup: $(DEV_READY)

ifneq ($(shell command -v uv),)
CREATE := uv venv --quiet --allow-existing --python $(PYTHON) $(VENV)
INSTALL := uv pip install --quiet --python $(BIN)/python -c constraints.txt
else
CREATE := $(PYTHON) -m venv $(VENV)
INSTALL := $(BIN)/python -m pip install --quiet --no-compile -c constraints.txt
endif

$(READY): pyproject.toml constraints.txt
	$(CREATE)
	$(INSTALL) -e .
	touch $@

$(DEV_READY): $(READY)
	$(INSTALL) -e '.[dev]'
	touch $@
