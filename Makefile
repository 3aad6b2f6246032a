# The front of the CMake build. docs/testing.md describes the test targets.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
# Arguments for pytest, such as a file or "-k rping".
TESTS ?=
BENCH_FLAGS ?=
FUZZ_SECONDS ?= 60
# Debian 11 and 13.
DISTROS ?= bullseye trixie

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all demo install deb test interop test-newest test-apps test-asan test-tsan test-arm64 \
	test-distros bench lint format fuzz clean

# $(call build,FOLDER,CMAKE OPTIONS)
define build
cmake -S . -B $1 $2 $(CMAKE_FLAGS)
cmake --build $1 -j $(JOBS)
endef
# $(call isolated,FOLDER) MODULE ARG...
isolated = UROCE_BUILD=$1 tools/isolated env PYTHONPATH=tools /usr/bin/python3 -m
# A file's tests stay together, since some share a guest or a build.
IN_PARALLEL = -n $(JOBS) --dist loadfile
NO_DOWNLOADS = not guest and not conda and not apps

all:
	$(call build,$(BUILD))

demo:
	tools/install-packages build demo
	$(call build,$(BUILD))
	@PATH="$$(cd $(BUILD)/bin && pwd):$$PATH" examples/demo

install: all
	cmake --install $(BUILD) --prefix "$(PREFIX)"

deb:
	tools/install-packages build deb
	$(call build,$(BUILD))
	cd $(BUILD) && cpack

# ALL=1 adds the tests of `interop` and `test-newest`, which need an x86-64 Debian and micromamba.
test:
	tools/install-packages build test $(if $(ALL),guest)
	$(if $(ALL),tools/rxe-vm -d && tools/conda-environment rdma-core)
	$(call build,$(BUILD),-DUROCE_TESTS=ON)
	cd $(BUILD) && ctest --output-on-failure -j $(JOBS)
	$(call isolated,$(BUILD)) pytest $(IN_PARALLEL) -m "$(if $(ALL),not apps,$(NO_DOWNLOADS))" $(TESTS)

interop:
	tools/install-packages build test guest
	tools/rxe-vm -d
	$(call build,$(BUILD),-DUROCE_TESTS=ON)
	$(call isolated,$(BUILD)) pytest -m guest $(TESTS)

test-newest:
	tools/conda-environment rdma-core
	tools/install-packages build test
	$(call build,$(BUILD),-DUROCE_TESTS=ON)
	$(call isolated,$(BUILD)) pytest -m conda $(TESTS)

test-apps:
	tools/conda-environment openmpi
	tools/conda-environment mpich
	tools/install-packages build test apps
	$(call build,$(BUILD))
	$(call isolated,$(BUILD)) pytest -m apps $(TESTS)

test-asan: SANITIZE = address,undefined
test-tsan: SANITIZE = thread
# Stock programs race or crash under TSan by themselves. It also cannot join a main thread, start
# one after a fork among threads, or run a handler while a restarted call blocks. One case is unsafe
# in its handler on purpose.
# Without ALL=1, only the cases that start threads of their own run.
test-tsan: SCOPE = tests/system/test_verbs.py tests/system/test_cm.py tests/system/test_stopped.py \
	-k "$(if $(ALL),,thread and) \
	not (last_thread or fork_may_interrupt or sa_restart or in_a_signal_handler)"
test-asan test-tsan: test-%:
	tools/install-packages build test
	$(call build,$(BUILD)-$*,-DUROCE_TESTS=ON -DUROCE_SANITIZE=$(SANITIZE))
	$(call isolated,$(BUILD)-$*) pytest $(IN_PARALLEL) -m "$(NO_DOWNLOADS) and not plain" $(SCOPE) $(TESTS)

test-arm64:
	tools/install-packages build cross
	$(call build,$(BUILD)-arm64,-DUROCE_TESTS=ON -DCMAKE_TOOLCHAIN_FILE=tools/arm64.cmake \
		-DCMAKE_SYSROOT="$$(tools/arm64-sysroot)")
	cd $(BUILD)-arm64 && ctest --output-on-failure -j $(JOBS)

test-distros:
	tools/install-packages debootstrap
	for suite in $(DISTROS); do \
		$(if $(filter 0,$(shell id -u)),,sudo -E) tools/in-distro $$suite tests/distros/check || exit; \
	done

bench:
	tools/install-packages build bench guest
	tools/rxe-vm -d || echo "There is no guest kernel, so the row against rxe will fail." >&2
	$(call build,$(BUILD),-DUROCE_TESTS=ON)
	$(call isolated,$(BUILD)) bench $(BENCH_FLAGS)

lint:
	tools/install-packages build lint
	UROCE_LINT_BUILD=$(BUILD)-lint tools/lint

format:
	tools/install-packages lint
	find src tests examples -name '*.[ch]' -exec clang-format -i {} +

fuzz:
	tools/install-packages build fuzz
	UROCE_FUZZ_BUILD=$(BUILD)-fuzz tests/fuzz/run $(FUZZ_SECONDS)

clean:
	rm -rf $(BUILD) $(addprefix $(BUILD)-,asan tsan fuzz lint clang arm64)
