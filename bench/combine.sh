#!/bin/sh
# Builds combine.c against the library that was just built, and runs it.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=${PLAIT_BUILD_DIR:-$root/build}
mkdir -p "$build/bench"
${CC:-cc} -std=c11 -O2 -I"$root/include" "$root/bench/combine.c" -L"$build" -Wl,-rpath,"$build" -lplait -lm \
    -o "$build/bench/combine"
exec "$build/bench/combine" "$@"
