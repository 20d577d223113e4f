#!/bin/sh
# Prints the path of a Python that has DaCe of the major version given, 1 or 2, or fails. That is
# PLAIT_DACE1_PYTHON or PLAIT_DACE2_PYTHON if it is set, and else the one that `setup.sh dace` installs.
root=$(cd "$(dirname "$0")/.." && pwd)
case ${1:-} in
1) named=${PLAIT_DACE1_PYTHON:-} ;;
2) named=${PLAIT_DACE2_PYTHON:-} ;;
*) echo "usage: find_dace.sh 1|2" >&2 && exit 2 ;;
esac
if [ -n "$named" ]; then
    printf '%s\n' "$named"
else
    own=$root/build/dace$1/bin/python
    "$own" -c 'import importlib.metadata as m; m.version("dace")' 2>/dev/null && printf '%s\n' "$own"
fi
