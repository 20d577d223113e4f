# A front for CMake. `make BUILD=build-debug CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=Debug` keeps a second build.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)

generator = $(if $(wildcard $(BUILD)/CMakeCache.txt),,$(if $(shell command -v ninja),-G Ninja))
configure = cmake -S . -B "$(BUILD)" $(generator) --log-level=WARNING $(CMAKE_FLAGS)
compile = MAKEFLAGS= cmake --build "$(BUILD)" --parallel $(JOBS)
python = "$$(scripts/find_python.sh numpy pytest Python.h)"
with_python = -DPLAIT_PYTHON=ON -DPython_EXECUTABLE=$(python)
export PLAIT_BUILD_DIR = $(abspath $(BUILD))

.PHONY: all demo python test lint bench install clean needs-build needs-test needs-lint
.NOTPARALLEL:

all:
	$(configure)
	$(compile) --target plait_shared plait_comm plait_mpi plait_command

demo: needs-build all
	"$(BUILD)/plait" bench lib/mhc.plait -e mhc_layer --grad -D B=256 -D n=4 -D C=1024 --check
	"$(BUILD)/plait" check lib/collectives.plait -e ring_allreduce -n 8
	"$(BUILD)/plait" run examples/data_parallel_mhc.plait -n 2 --grad -D B=64 -D n=4 -D C=256

python: needs-build needs-test
	$(configure) $(with_python)
	$(compile) --target plait_python

test: needs-build needs-test
	$(configure) -DPLAIT_TESTS=ON $(with_python)
	$(compile)
	$(python) scripts/run_tests.py $(TEST_FLAGS)

lint: needs-build needs-test needs-lint
	$(configure) -DPLAIT_TESTS=ON $(with_python)
	scripts/lint.sh

bench: needs-build all python
	scripts/bench.sh $(BENCH_FLAGS)

install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

clean:
	rm -rf "$(BUILD)"

needs-build needs-test needs-lint:
	@scripts/setup.sh $(@:needs-%=%)
