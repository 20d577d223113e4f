#!/bin/sh
# Runs every format check and linter, and fails at the end if any did. `make lint` prepares for it.
cd "$(dirname "$0")/.." || exit
build=${PLAIT_BUILD_DIR:-build}
tools=build/venv/bin
failed=

check() {
    name=$1
    shift
    echo "== $name"
    "$@" || failed="$failed $name"
}

c_format() {
    find . -name '*.[ch]' ! -path './build*' ! -path './.*' -exec clang-format --dry-run --Werror {} +
}

# Headers are checked through the files that include them. The filter drops only counts of hidden warnings.
# Without an MPI, the files that need one cannot be checked.
c_tidy() {
    unchecked='runtime/mpi/*'
    if [ -s "$build/mpi/found.tsv" ]; then unchecked=; else echo "there is no MPI, so runtime/mpi is left out"; fi
    find src runtime python tests/unit tests/comm -name '*.c' ! -path "$unchecked" | sort |
        xargs -n 4 -P "$(nproc)" clang-tidy --quiet -p "$build" >"$build/clang-tidy.log" 2>&1
    status=$?
    grep -v '^[0-9]* warnings* generated\.$' "$build/clang-tidy.log"
    return $status
}

check clang-format c_format
check includes $tools/python scripts/check_includes.py
check ruff-check $tools/ruff check --quiet .
check ruff-format $tools/ruff format --check --quiet .
check mypy $tools/mypy
check clang-tidy c_tidy

if [ -n "$failed" ]; then
    echo "lint failed:$failed" >&2
    exit 1
fi
echo "lint passed"
