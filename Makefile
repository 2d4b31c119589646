PYTHON ?= python3
LOWEST_PYTHON ?= python3.10
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check
# Most installed files are never imported, so compiling them all ahead is wasted time.
PINNED := --no-compile --constraint constraints.txt
# Those that are imported must then be compiled only once, and not in each process.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint unit wheel lowest docs

run: $(VENV)/.run
	$(BIN)/fuzzgen emit --config configs/multi.yaml
	$(BIN)/pytest generated/
	$(BIN)/fuzzgen judge
	$(BIN)/fuzzgen fuzz --count 8 --seed 1
	$(BIN)/fuzzgen diff --old $(BIN)/python --new $(BIN)/python --count 4 --seed 1
	$(BIN)/fuzzgen check examples/cann_softmax.py

# Side by side, so that no core idles while the linters run or the checker for `cann` is built.
test: $(VENV)/.test
	$(MAKE) --jobs 3 --output-sync lint wheel unit

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One worker more than CI has cores, since some tests mostly wait.
unit: $(VENV)/.test
	$(BIN)/pytest -n 3 --dist worksteal

wheel: $(VENV)/.run
	bash .ci/check-wheel $(BIN)/python

docs: $(VENV)/.run
	$(BIN)/python docs/make_reference.py

lowest:
	bash .ci/check-lowest $(LOWEST_PYTHON) $(TESTS)

# torch goes first and alone: as another package's dependency, pip may pick a newer build with gigabytes of CUDA.
$(VENV)/.run: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) torch==2.13.0
	$(INSTALL) $(PINNED) --editable '.[cann]'
	touch $@

$(VENV)/.test: $(VENV)/.run
	$(INSTALL) $(PINNED) --editable '.[cann,cluster,dev]'
	touch $@
