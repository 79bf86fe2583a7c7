# Shortcuts around CMake's presets. CMAKE_FLAGS adds to the configuration, as in
#     make CMAKE_FLAGS=-DLEVIN_WARNINGS_AS_ERRORS=ON

JOBS ?= $(shell nproc)
PEERS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/levin/peers
# The shell finds these when it comes to them, since a recipe may first have to install them.
CLANG_FORMAT ?= $$(command -v clang-format-14 || echo clang-format)
CLANG ?= $$(command -v clang-22 || echo clang)
CLANGXX ?= $$(command -v clang++-22 || echo clang++)
CXX_FILES = $(shell find include src tests examples bench -name '*.cpp' -o -name '*.hpp')
SANITIZED := core formats text graph cpu conformance nn train models tasks server

# Each step uses all the cores by itself, and they must run in order.
.NOTPARALLEL:
.PHONY: build configure deps arrow pjrt peers-env demo install packages gpu-archive wheel test test-peers test-wheel test-launchers test-container test-sanitizers test-threads fuzz \
  instrumented build-sanitizers build-threads lint format bench bench-images bench-jobs bench-inference bench-exports bench-distillation bench-serving bench-quality bench-answers bench-audit bench-names bench-pretraining bench-encoders bench-readers bench-xla soak check-targets check-arm clean help

build: configure ## build build/levin, and install nothing
	cmake --build --preset release -j $(JOBS) --target levin

configure:
	@scripts/deps --check
	cmake --preset release --log-level=WARNING $(CMAKE_FLAGS)

deps: ## install the packages that are missing (Debian 12 or later, Ubuntu 24.04)
	@scripts/deps

arrow: deps ## fetch Apache Arrow's libraries; a later build can then read and write Parquet
	@scripts/fetch-arrow >/dev/null

pjrt: arrow ## also fetch PJRT's header and XLA's CPU plugin; a later build can then use TPUs and GPUs
	@scripts/fetch-pjrt >/dev/null

demo: ## install, build, then fine-tune a classifier on a real table and use it
	@scripts/deps demo || echo "The packages could not be installed. Going on with those that are here."
	@scripts/fetch-pjrt >/dev/null || echo "Without PJRT's header this build will run on the CPU alone."
	@scripts/fetch-arrow >/dev/null || echo "Without Apache Arrow this build will not read Parquet."
	@$(MAKE) --no-print-directory build
	@scripts/demo

install: build ## install below PREFIX (/usr/local)
	cmake --install build $(if $(PREFIX),--prefix "$(PREFIX)")

packages: pjrt build ## make a .deb and a relocatable tarball in build/packages
	@scripts/deps packages
	cpack --config build/CPackConfig.cmake
	packaging/make-tarball

gpu-archive: pjrt configure ## pack Levin with bench/gpu.py in build/packages, for a machine with a GPU and no network
	@scripts/deps packages
	cmake --build --preset release -j $(JOBS) --target levin levin_step
	packaging/make-tarball --bench

wheel: pjrt build peers-env ## make a wheel in build/packages; PYTHON=python3.11 makes one for an older Python
	CMAKE_FLAGS="$(CMAKE_FLAGS)" packaging/make-wheel "$(PEERS)" $(PYTHON)

test: pjrt configure ## install, build, then run the tests and examples
	cmake --build --preset release -j $(JOBS)
	ctest --preset release -j $(JOBS)

test-peers: pjrt configure peers-env ## check against PyTorch, transformers, JAX, TensorBoard and Chromium
	@scripts/deps browser
	@scripts/deps clang
	@scripts/deps packages
	@scripts/deps images
	cmake --build --preset release -j $(JOBS)
	"$(PEERS)/bin/python" -m pytest $(PYTEST_FLAGS)

test-wheel: wheel ## install the wheel, and use it from scripts and a notebook
	"$(PEERS)/bin/python" -m pytest tests/python $(PYTEST_FLAGS)

test-launchers: pjrt build peers-env ## run workers under Open MPI 4 and 5 and a one-node Slurm, as root
	scripts/test-launchers "$(PEERS)/bin/python" $(PYTEST_FLAGS)

test-container: pjrt build peers-env ## build the Dockerfile's image on a bare Debian root and serve from it, as root
	scripts/test-container "$(PEERS)/bin/python" $(PYTEST_FLAGS)

instrumented: build-sanitizers build-threads

build-sanitizers: pjrt
	cmake --preset sanitizers --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build --preset sanitizers -j $(JOBS) --target levin $(SANITIZED:=_tests)

build-threads: pjrt
	cmake --preset threads --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build --preset threads -j $(JOBS)

# UBSan opens a pipe to check a virtual call, and so reports a false fault where no descriptor is left.
test-sanitizers: build-sanitizers peers-env ## run the library's and the server's tests under ASan and UBSan
	ctest --preset sanitizers -j $(JOBS) -L "^($$(echo $(SANITIZED) | tr ' ' '|'))$$"
	LEVIN_BUILD_DIR="$(CURDIR)/build/sanitizers" "$(PEERS)/bin/python" -m pytest tests/peers/test_serving_limits.py \
	  -k 'not descriptors_run_out'

# GCC's ThreadSanitizer cannot start where addresses are as random as newer kernels make them.
test-threads: build-threads ## share one model among threads, under ThreadSanitizer
	$$(setarch -R true 2>/dev/null && echo setarch -R) build/threads/tests/threads/threads_tests

fuzz: pjrt build ## run each fuzz target under the sanitizers for FUZZ_SECONDS (300)
	@scripts/deps fuzz
	CC=$(CLANG) CXX=$(CLANGXX) cmake --preset fuzz --log-level=WARNING
	cmake --build --preset fuzz -j $(JOBS)
	JOBS=$(JOBS) scripts/fuzz $(FUZZ_TARGETS)

lint: pjrt configure peers-env ## check layers, formatting, ruff, mypy, and clang-tidy on what changed (TIDY=--all: on all)
	@scripts/deps lint
	"$(PEERS)/bin/python" scripts/check_layers.py
	@echo clang-format; $(CLANG_FORMAT) --dry-run --Werror $(CXX_FILES)
	"$(PEERS)/bin/ruff" format --check
	"$(PEERS)/bin/ruff" check
	"$(PEERS)/bin/mypy"
	JOBS=$(JOBS) PEERS="$(PEERS)" scripts/tidy $(TIDY)

format: peers-env ## format all C++ and Python
	@scripts/deps lint
	@$(CLANG_FORMAT) -i $(CXX_FILES)
	"$(PEERS)/bin/ruff" format

bench: pjrt configure peers-env ## time a step beside PyTorch and JAX; BENCH_FLAGS=--help lists options
	cmake --build --preset release -j $(JOBS) --target levin_step
	"$(PEERS)/bin/python" bench/compare.py $(BENCH_FLAGS)

bench-images: pjrt configure peers-env ## time and score a convolutional network beside PyTorch's
	@scripts/deps images
	cmake --build --preset release -j $(JOBS) --target levin_image_step images
	"$(PEERS)/bin/python" bench/images.py $(BENCH_FLAGS)
	"$(PEERS)/bin/python" bench/image_quality.py

bench-jobs: pjrt configure peers-env ## time fine-tuning, text and workers beside their peers
	cmake --build --preset release -j $(JOBS) --target levin levin_scaling
	"$(PEERS)/bin/python" bench/jobs.py --data $(or $(LEVIN_TEST_DATA),../shared/data) $(BENCH_FLAGS)

bench-inference: pjrt build peers-env ## time `embed` beside ONNX Runtime, OpenVINO and llama.cpp
	"$(PEERS)/bin/python" -m pip install -q -r bench/requirements.txt -c tests/peers/requirements.txt
	"$(PEERS)/bin/python" bench/inference.py --data $(or $(LEVIN_TEST_DATA),../shared/data) $(BENCH_FLAGS)

bench-exports: build peers-env ## time the files of `export` beside PyTorch's, in ONNX Runtime
	"$(PEERS)/bin/python" bench/exports.py --data $(or $(LEVIN_TEST_DATA),../shared/data) $(BENCH_FLAGS)

bench-distillation: build peers-env ## set `distill`'s students beside their teachers, fastText and model2vec
	@scripts/deps fasttext
	"$(PEERS)/bin/python" -m pip install -q -r bench/requirements.txt -c tests/peers/requirements.txt
	"$(PEERS)/bin/python" bench/distillation.py --data $(or $(LEVIN_TEST_DATA),../shared/data) $(BENCH_FLAGS)

bench-serving: wheel ## load `serve` beside sentence-transformers behind FastAPI; BENCH_FLAGS=soak overloads it
	"$(PEERS)/bin/python" -m pip install -q -r bench/requirements.txt -c tests/peers/requirements.txt
	"$(PEERS)/bin/python" bench/serving.py --data $(or $(LEVIN_TEST_DATA),../shared/data) $(BENCH_FLAGS)

bench-xla: pjrt build peers-env ## compile the step for an H100 from Levin and from JAX, and compare the counts
	"$(PEERS)/bin/python" bench/xla_counts.py $(BENCH_FLAGS) \
	  --plugin "$$(scripts/fetch-pjrt cuda)/jax_plugins/xla_cuda13/xla_cuda_plugin.so"

bench-quality: pjrt build peers-env ## score the default classifier beside TF-IDF, frozen encoders, SetFit and transformers
	"$(PEERS)/bin/python" -m pip install -q -r bench/requirements.txt -c tests/peers/requirements.txt
	"$(PEERS)/bin/python" bench/quality.py --data $(or $(LEVIN_TEST_DATA),../shared/data) $(BENCH_FLAGS)
	$(if $(BENCH_FLAGS),,$(MAKE) bench-answers bench-audit bench-names)

bench-answers: pjrt build peers-env ## the part of bench-quality that measures `predict --abstain`, and `--explain` beside Captum
	"$(PEERS)/bin/python" -m pip install -q -r bench/requirements.txt -c tests/peers/requirements.txt
	"$(PEERS)/bin/python" bench/quality_answers.py --data $(or $(LEVIN_TEST_DATA),../shared/data) $(BENCH_FLAGS)

bench-names: pjrt build peers-env ## the part of bench-quality for classes by name and texts without labels
	"$(PEERS)/bin/python" bench/quality_names.py --data $(or $(LEVIN_TEST_DATA),../shared/data) $(BENCH_FLAGS)

bench-audit: pjrt build peers-env ## the part of bench-quality that sets `audit` beside cleanlab; BENCH_FLAGS=--race times both
	"$(PEERS)/bin/python" -m pip install -q -r bench/requirements.txt -c tests/peers/requirements.txt
	"$(PEERS)/bin/python" bench/quality_audit.py --data $(or $(LEVIN_TEST_DATA),../shared/data) $(BENCH_FLAGS)

bench-pretraining: pjrt build peers-env ## give each recipe's held-out loss against tokens and seconds
	"$(PEERS)/bin/python" bench/pretraining.py --data $(or $(LEVIN_TEST_DATA),../shared/data) $(BENCH_FLAGS)

bench-encoders: pjrt build peers-env ## score and time the hub's encoders and their tokenizers, beside Hugging Face's
	@scripts/deps time
	"$(PEERS)/bin/python" bench/encoders.py --data $(or $(LEVIN_TEST_DATA),../shared/data) $(BENCH_FLAGS)

bench-readers: pjrt build peers-env ## check that the readers' time and memory grow in proportion to their input
	@scripts/deps time
	"$(PEERS)/bin/python" bench/readers.py $(BENCH_FLAGS)

soak: build ## kill and stop runs at random moments, and compare their bytes with an unbroken run's
	unshare --map-root-user --mount python3 bench/kills.py $(BENCH_FLAGS)

check-targets: pjrt build ## compile BERT-base for an H100 and TPU v4, v5e and v6e, with their own plugins
	scripts/check-targets

check-arm: pjrt build peers-env ## make the packages and the wheel for 64-bit Arm, and use them under qemu, as root
	@scripts/deps arm
	JOBS=$(JOBS) CMAKE_FLAGS="$(CMAKE_FLAGS)" scripts/check-arm "$(PEERS)/bin/python" $(PYTEST_FLAGS)

peers-env:
	@scripts/peers-env "$(PEERS)"

clean: ## remove build/
	rm -rf build

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18
