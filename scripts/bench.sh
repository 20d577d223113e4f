#!/bin/sh
# Runs the parts of the benchmark that the cases name, or else all. Each is a script in bench/, which gets the
# options and its own cases. Those that race a peer run with the settings that give it its full speed.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=${PLAIT_BUILD_DIR:-$root/build}
all_parts="collectives communicator combine sdfg run backend blocks form_b call_cost process_group"

part_of() {
    case $1 in
    collective*) echo collectives ;;
    communicator*) echo communicator ;;
    combine) echo combine ;;
    sdfg*) echo sdfg ;;
    backend*) echo backend ;;
    blocks*) echo blocks ;;
    form-b*) echo form_b ;;
    call*) echo call_cost ;;
    process-group*) echo process_group ;;
    *) echo run ;;
    esac
}

fairly() (
    # glibc would hand each large result back to the kernel, and every call would pay for its page faults.
    export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=8000000000
    # These would pin OpenBLAS to an old kernel.
    unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
    export OMP_NUM_THREADS=2 OPENBLAS_NUM_THREADS=2 PYTHONPATH="$build/python${PYTHONPATH:+:$PYTHONPATH}"
    "$@"
)

with_torch() (
    "$root/scripts/setup.sh" bench || exit
    python=${PLAIT_BENCH_PYTHON:-$("$root/scripts/find_torch.sh" || true)}
    if [ -z "$python" ]; then
        "$root/scripts/setup.sh" torch || exit
        python=$("$root/scripts/find_torch.sh")
    fi
    # Without Sleef, conda-forge's Inductor fails its probe for vector instructions and emits scalar code.
    sleef=$("$python" -c 'import sys; print(sys.prefix)')/lib/libsleef.so.3
    if [ -e "$sleef" ]; then export LD_PRELOAD="$sleef${LD_PRELOAD:+:$LD_PRELOAD}"; fi
    export TORCHINDUCTOR_CACHE_DIR="$build/bench/inductor" # kept, so that reruns are quick
    fairly "$python" "$@"
)

run_part() {
    script=$root/bench/$1.py name=$1
    shift
    case $name in
    combine) "$root/bench/combine.sh" "$@" ;;
    collectives | communicator) "$("$root/scripts/find_python.sh" numpy pytest Python.h)" "$script" "$@" ;;
    sdfg) fairly "$("$root/scripts/find_python.sh" numpy pytest Python.h)" "$script" "$@" ;;
    *) with_torch "$script" "$@" ;;
    esac
}

flags='' cases='' previous=''
for word in "$@"; do
    case $previous:$word in
    --rounds:* | --only:* | *:-*) flags="$flags $word" ;;
    *) cases="$cases $word" ;;
    esac
    previous=$word
done

set -f
status=0
for part in $all_parts; do
    own=''
    for word in $cases; do
        if [ "$(part_of "$word")" = "$part" ]; then own="$own $word"; fi
    done
    if [ -n "$cases" ] && [ -z "$own" ]; then continue; fi
    run_part "$part" $own $flags || status=$?
    if [ $status -gt 1 ]; then exit $status; fi
    echo
done
exit $status
