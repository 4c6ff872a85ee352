# The project's commands. Each installs what it needs and this machine lacks, and says so.

JOBS ?= $(shell nproc)
VENV := .venv/bin
# Passive, so that idle OpenMP threads of tests that run side by side do not take the processors.
TESTING := OMP_WAIT_POLICY=passive TILERY_REQUIRE_NVRTC=1 TILERY_CACHE_DIR=$(CURDIR)/build/cache \
           PYTHONPATH=$(CURDIR)/build/release/python scripts/with-nvrtc
CTEST := ctest --output-on-failure --no-tests=error -j $(JOBS) --test-dir
CPP_FILES = $(shell find examples include python src tests -name '*.[ch]pp' -o -name '*.cc')
ACTIVATIONS := build/data/distilgpt2.pt

.PHONY: demo test test-full test-gpu sanitize lint format bench build configure venv clean

demo:  ## Builds the library, and runs and checks its operators from C++. Needs no Python.
	@scripts/install-packages library
	cmake --preset library
	cmake --build build/library -j $(JOBS) --target demo
	scripts/with-nvrtc --if-gpu build/library/bin/demo

test: build $(ACTIVATIONS)  ## Every test. Those that need a GPU are skipped where there is none.
	$(TESTING) $(CTEST) build/release
	$(TESTING) $(VENV)/pytest -q -n $(JOBS)
	$(MAKE) sanitize

test-full:  ## Also all of PyTorch's reference inputs, and more random cases.
	TILERY_TEST_FULL=1 $(MAKE) test

sanitize:  ## The tile language's tests, under AddressSanitizer and UndefinedBehaviorSanitizer.
	@scripts/install-packages library tests
	cmake --preset sanitize
	cmake --build build/sanitize -j $(JOBS) --target tests/tile/all
	$(TESTING) $(CTEST) build/sanitize/tests/tile -LE compile_failure

test-gpu: build $(ACTIVATIONS)  ## Fails without a GPU. Also runs compute-sanitizer.
	TILERY_REQUIRE_GPU=1 $(TESTING) $(CTEST) build/release -LE compile_failure
	TILERY_REQUIRE_GPU=1 $(TESTING) $(VENV)/pytest -q -n $(JOBS) -m gpu
	for program in build/release/bin/test_*_cuda; do for tool in memcheck racecheck; do \
	  compute-sanitizer --tool $$tool --error-exitcode 1 $$program || exit; done; done

lint: configure  ## Formatting, ruff, mypy and clang-tidy.
	@$(VENV)/clang-format --dry-run --Werror $(CPP_FILES)
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	$(VENV)/mypy
	$(VENV)/python scripts/tidy.py build/release --jobs $(JOBS)

format: venv
	@$(VENV)/clang-format -i $(CPP_FILES)
	$(VENV)/ruff format

bench: configure  ## For example: make bench ROWS="'^cpu softmax' --peers eager"
	cmake --build build/release -j $(JOBS) --target _core
	PYTHONPATH=build/release/python $(VENV)/python -m bench --json build/bench.json $(ROWS)

build: configure
	cmake --build build/release -j $(JOBS)

configure: venv
	@scripts/install-packages library tests
	cmake --preset release

venv: .venv/requirements-dev.txt

.venv/requirements-dev.txt: requirements-dev.txt
	@scripts/install-packages python
	@echo "Installing requirements-dev.txt into .venv"
	test -x $(VENV)/python || python3 -m venv .venv
	$(VENV)/python -m pip install --quiet -r requirements-dev.txt
	cp requirements-dev.txt $@

$(ACTIVATIONS): scripts/capture_distilgpt2.py | venv
	$(VENV)/python $< $@

clean:
	rm -rf build
