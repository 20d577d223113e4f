#!/bin/sh
# Prints the path of a Python that has PyTorch and the modules named as arguments, or fails. That is
# PLAIT_TORCH_PYTHON if it is set, and else the first on the PATH or the one that `setup.sh torch` installs.
root=$(cd "$(dirname "$0")/.." && pwd)
if [ -n "${PLAIT_TORCH_PYTHON:-}" ]; then
    printf '%s\n' "$PLAIT_TORCH_PYTHON"
else
    PATH=$PATH:$root/build/torch/bin "$root/scripts/find_python.sh" torch "$@"
fi
