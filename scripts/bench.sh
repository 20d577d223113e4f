#!/bin/sh
# Runs bench/collectives.py for the cases that start with "collective", and bench/run.py for the others: that
# in a Python with PyTorch, with the settings that give PyTorch its full speed. Without cases, both run.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
own=$root/build/torch

install_torch() {
    echo "Installing PyTorch under $own" >&2
    rm -rf "$own"
    if command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$own" --channel conda-forge python=3.12 pytorch-cpu && return
        rm -rf "$own"
    fi
    "$root/scripts/setup.sh" venv
    "$("$root/scripts/find_python.sh" venv ensurepip)" -m venv "$own"
    "$own/bin/pip" install --quiet torch numpy
}

find_torch() { PATH=$PATH:$own/bin "$root/scripts/find_python.sh" torch; }

collectives='' combine='' tensors='' previous=''
for word in "$@"; do
    case $previous:$word in
    --rounds:* | --only:* | *:-*) ;;
    *:collective*) collectives=yes ;;
    *:combine) combine=yes ;;
    *) tensors=yes ;;
    esac
    previous=$word
done
if [ -z "$collectives$combine$tensors" ]; then collectives=yes combine=yes tensors=yes; fi

status=0
if [ -n "$combine" ]; then
    "$root/bench/combine.sh" "$@" || status=$?
    if [ -z "$collectives$tensors" ] || [ $status -gt 1 ]; then exit $status; fi
    echo
fi
if [ -n "$collectives" ]; then
    "$("$root/scripts/find_python.sh" numpy pytest Python.h)" "$root/bench/collectives.py" "$@" || status=$?
    if [ -z "$tensors" ] || [ $status -gt 1 ]; then exit $status; fi
    echo
fi

"$root/scripts/setup.sh" bench
python=${PLAIT_BENCH_PYTHON:-$(find_torch || true)}
if [ -z "$python" ]; then
    install_torch
    python=$(find_torch)
fi

# Without Sleef, conda-forge's Inductor fails its probe for vector instructions and emits scalar code.
sleef=$("$python" -c 'import sys; print(sys.prefix)')/lib/libsleef.so.3
if [ -e "$sleef" ]; then export LD_PRELOAD="$sleef${LD_PRELOAD:+:$LD_PRELOAD}"; fi
# glibc would hand each large result back to the kernel, and every call would pay for its page faults.
export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=8000000000
# These would pin OpenBLAS to an old kernel.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
export OMP_NUM_THREADS=2

"$python" "$root/bench/run.py" "$@"
exit $status
