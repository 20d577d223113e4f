#!/bin/sh
# Runs the parts of the benchmark that the cases name, or else all: bench/collectives.py, communicator.py and
# combine.sh for the cases that start with their names, and bench/run.py for the others. That runs in a Python with
# PyTorch, with the settings that give PyTorch its full speed.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)

parts='' previous=''
for word in "$@"; do
    case $previous:$word in
    --rounds:* | --only:* | *:-*) ;;
    *:collective*) parts="$parts collectives" ;;
    *:communicator*) parts="$parts communicator" ;;
    *:combine) parts="$parts combine" ;;
    *) parts="$parts tensors" ;;
    esac
    previous=$word
done
wants() { case " ${parts:-$1} " in *" $1 "*) ;; *) return 1 ;; esac }

status=0
for part in collectives communicator combine; do
    wants $part || continue
    if [ $part = combine ]; then
        "$root/bench/combine.sh" "$@" || status=$?
    else
        "$("$root/scripts/find_python.sh" numpy pytest Python.h)" "$root/bench/$part.py" "$@" || status=$?
    fi
    if [ $status -gt 1 ]; then exit $status; fi
    echo
done
wants tensors || exit $status

"$root/scripts/setup.sh" bench
python=${PLAIT_BENCH_PYTHON:-$("$root/scripts/find_torch.sh" || true)}
if [ -z "$python" ]; then
    "$root/scripts/setup.sh" torch
    python=$("$root/scripts/find_torch.sh")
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
