# The project's commands. Each installs what it needs and this machine lacks, and says so.

JOBS ?= $(shell nproc)
# A Python that already has requirements-dev.txt's packages; by default they go into .venv.
PYTHON := .venv/bin/python
# More arguments for each CMake configuration, such as -DTILERY_XSIMD_DIR=folder.
CMAKE_ARGS :=
PYTEST_ARGS :=
# What clang-tidy reads. All of tests/ would take as long again; the manual's reach every layer.
TIDY := examples python src tests/docs tests/tile/manual_test.cpp
export CLANG ?= clang++-19
FUZZ_OPTIONS := -seed=1 -runs=50000

ifeq ($(PYTHON),.venv/bin/python)
VENV := .venv/requirements-dev.txt
PYTHON_PATH := $(CURDIR)/$(PYTHON)
else
PYTHON_PATH := $(shell command -v $(PYTHON))
endif
TOOLS := $(dir $(PYTHON_PATH))

# Passive, so that idle OpenMP threads of tests that run side by side do not take the processors.
TESTING := OMP_WAIT_POLICY=passive TILERY_REQUIRE_NVRTC=1 TILERY_CACHE_DIR=$(CURDIR)/build/cache \
           PYTHONPATH=$(CURDIR)/build/release/python$(PYTHONPATH:%=:%) scripts/with-nvrtc
CTEST := ctest --output-on-failure --no-tests=error -j $(JOBS) --test-dir
PYTEST := $(PYTHON) -m pytest -q -n $(JOBS) --dist worksteal $(PYTEST_ARGS)
# Two stages at a time, so that one's last job, or its download, leaves no processor idle.
STAGES := --no-print-directory --jobs 2 --keep-going
CPP_FILES = $(shell find examples include python src tests -name '*.[ch]pp' -o -name '*.cc')
ACTIVATIONS := build/data/distilgpt2.pt

.PHONY: demo test ci test-full test-cpp test-python sanitize sanitize-threads fuzz test-gpu gpu-cpp \
        gpu-python test-install lint format bench extension configure packages clean

demo:  ## Builds the library, and runs and checks its operators from C++. Needs no Python.
	@scripts/install-packages library
	cmake --preset library $(CMAKE_ARGS)
	cmake --build build/library -j $(JOBS) --target demo
	scripts/with-nvrtc --if-gpu build/library/bin/demo

test:  ## Every test. Those that need a GPU are skipped where there is none.
	@$(MAKE) $(STAGES) sanitize test-cpp test-python

ci:
	@scripts/install-packages fuzz
	@$(MAKE) $(STAGES) sanitize test-cpp test-python sanitize-threads lint fuzz

test-full: configure  ## Also all of PyTorch's reference inputs, and every C++ test optimised.
	cmake --build build/release -j $(JOBS)
	TILERY_TEST_FULL=1 $(TESTING) $(CTEST) build/release -LE compute_sanitizer
	TILERY_TEST_FULL=1 $(MAKE) $(STAGES) sanitize test-python lint TIDY=tests

test-cpp: extension
	cmake --build build/release -j $(JOBS) --target optimized_tests
	$(TESTING) $(CTEST) build/release -LE elsewhere

test-python: extension $(ACTIVATIONS)
	$(TESTING) $(PYTEST)

# CUDA cannot start in the address space that a sanitizer leaves, so the GPUs are hidden. Up to
# g++ 13 the leak check guesses the size of a loaded library's thread-local storage, and may crash.
sanitize: packages  ## The C++ tests, under AddressSanitizer and UndefinedBehaviorSanitizer.
	cmake --preset sanitize $(CMAKE_ARGS)
	cmake --build build/sanitize -j $(JOBS) --target sanitized_tests
	CUDA_VISIBLE_DEVICES= \
	  ASAN_OPTIONS=malloc_context_size=5:quarantine_size_mb=32:intercept_tls_get_addr=0 \
	  $(TESTING) $(CTEST) build/sanitize -L sanitized

# ThreadSanitizer cannot see libgomp's locks, and g++ 12's needs addresses that are not randomised.
sanitize-threads: packages  ## The runtime's tests, under ThreadSanitizer.
	cmake --preset sanitize-threads $(CMAKE_ARGS)
	cmake --build build/sanitize-threads -j $(JOBS) --target test_exec test_driver test_runtime
	CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 $(TESTING) \
	  setarch -R $(CTEST) build/sanitize-threads -R '^test_(exec|driver|runtime)$$'

fuzz: packages  ## A short run of each fuzzer. For a long one: FUZZ_OPTIONS=-max_total_time=600
	@scripts/install-packages fuzz
	cmake -S tests/fuzz -B build/fuzz -G Ninja -DCMAKE_CXX_COMPILER=$(CLANG) \
	  "-DTILERY_FUZZ_OPTIONS=$(FUZZ_OPTIONS)"
	cmake --build build/fuzz -j $(JOBS)
	setarch -R $(CTEST) build/fuzz

test-install: packages $(VENV)  ## For example: make test-install PYTHONS="python3.11 python3.13"
	@scripts/install-packages fuzz
	$(PYTHON) -m pytest tests/install $(PYTEST_ARGS)

test-gpu:  ## The tests that need a GPU, also under compute-sanitizer. Fails without one.
	@nvidia-smi --list-gpus
	@TILERY_REQUIRE_GPU=1 $(MAKE) $(STAGES) gpu-cpp gpu-python

gpu-cpp: extension
	@ctest --test-dir build/release -N -L compute_sanitizer | grep -q memcheck || \
	  { echo "test-gpu needs nvcc and compute-sanitizer, from the CUDA toolkit"; exit 1; }
	cmake --build build/release -j $(JOBS) --target gpu_tests
	$(TESTING) $(CTEST) build/release -L gpu

gpu-python: extension
	OMP_NUM_THREADS=2 $(TESTING) $(PYTEST) -m gpu

lint: configure  ## Formatting, ruff, mypy and clang-tidy.
	@$(TOOLS)clang-format --dry-run --Werror $(CPP_FILES)
	$(TOOLS)ruff format --check
	$(TOOLS)ruff check
	$(TOOLS)mypy
	$(PYTHON) scripts/tidy.py build/release $(TIDY) --jobs $(JOBS)

format: $(VENV)
	@$(TOOLS)clang-format -i $(CPP_FILES)
	$(TOOLS)ruff format

bench: extension  ## For example: make bench ROWS="'^cpu softmax' --peers eager"
	PYTHONPATH=build/release/python $(PYTHON) -m bench --json build/bench.json $(ROWS)

extension: configure
	cmake --build build/release -j $(JOBS) --target _core

configure: packages $(VENV)
	cmake --preset release -DPython_EXECUTABLE=$(PYTHON_PATH) $(CMAKE_ARGS)

# In one step, since stages run side by side and a package manager does not.
packages:
	@TILERY_XSIMD_DIR="$(TILERY_XSIMD_DIR)$(filter -DTILERY_XSIMD_DIR=%,$(CMAKE_ARGS))" \
	  scripts/install-packages library tests $(if $(VENV),python)
	@scripts/with-nvrtc true

.venv/requirements-dev.txt: requirements-dev.txt | packages
	@echo "Installing requirements-dev.txt into .venv"
	test -x $(PYTHON) || python3 -m venv .venv
	$(PYTHON) -m pip install --quiet -r requirements-dev.txt
	cp requirements-dev.txt $@

$(ACTIVATIONS): scripts/capture_distilgpt2.py | $(VENV)
	$(PYTHON) $< $@

clean:
	rm -rf build
