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

# What users call, against PyTorch's and NumPy's own annotations, which mypy can read only in their Python. The rest
# of the package works on PyTorch's insides, whose annotations are too loose to help.
torch_types() {
    python=$(scripts/find_torch.sh numpy pip) || { echo "there is no PyTorch, so this is left out" && return; }
    own=build/venv/mypy-$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
    [ -d "$own" ] || "$python" -m pip install --quiet --disable-pip-version-check --target "$own" \
        "$($tools/pip freeze | grep '^mypy==')" || return
    PYTHONPATH=$own "$python" -m mypy --cache-dir "$own/cache" --follow-imports silent --allow-untyped-calls \
        --allow-untyped-decorators --no-warn-unused-ignores python/plait/_function python/plait/mhc
}

check clang-format c_format
check includes $tools/python scripts/check_includes.py
check ruff-check $tools/ruff check --quiet .
check ruff-format $tools/ruff format --check --quiet .
check mypy $tools/mypy
check mypy-with-torch torch_types
check clang-tidy c_tidy

if [ -n "$failed" ]; then
    echo "lint failed:$failed" >&2
    exit 1
fi
echo "lint passed"
