#!/bin/sh
# Installs the package as users do: from an sdist, from a wheel built from it, and from the last commit. Each goes
# into a new virtual environment and is used from outside the checkout.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
unset PYTHONPATH
export PLAIT_CACHE_DIR="$folder/cache" PIP_DISABLE_PIP_VERSION_CHECK=1
python=$("$root/scripts/find_python.sh" venv ensurepip Python.h)
cd "$folder"

# Each build has its own copy of the sources. With paths made relative, ccache compiles equal files once.
if command -v ccache >/dev/null; then
    mkdir tmp
    export TMPDIR="$folder/tmp" CCACHE_BASEDIR="$folder" CCACHE_NOHASHDIR=1
    export CMAKE_C_COMPILER_LAUNCHER=ccache SKBUILD_BUILD_DIR=build
fi

"$python" -m venv tools
tools/bin/pip install --quiet build
tools/bin/python -m build --outdir dist "$root" >build.log 2>&1 || { cat build.log >&2 && exit 1; }

# check NAME REQUIREMENT
check() {
    "$python" -m venv --without-pip "$1"
    tools/bin/python -m pip --python "$1/bin/python" install --quiet --no-cache-dir "$2"
    PATH=$folder/$1/bin:$PATH "$1/bin/python" "$root/scripts/check_installed.py"
    echo "the package works when installed from $1"
}

tools/bin/pip install --quiet 'pip>=22.3'
check wheel dist/plait-*.whl
check sdist dist/plait-*.tar.gz
check git "git+file://$root@$(git -C "$root" rev-parse HEAD)"

tools/bin/python -m pip --python wheel/bin/python install --quiet "$(echo dist/plait-*.whl)[numpy]"
wheel/bin/python "$root/scripts/check_installed.py" numpy

# PyTorch is too large to install again, so its Python takes the wheel from a folder.
if torch=$("$root/scripts/find_torch.sh") &&
    "$torch" -c 'import sys; sys.exit(sys.version_info < (3, 11))' && ls dist/*-abi3-* >/dev/null 2>&1; then
    tools/bin/pip install --quiet --no-deps --target beside-torch dist/plait-*.whl
    PYTHONPATH=$folder/beside-torch "$torch" "$root/scripts/check_installed.py" torch
    echo "PyTorch finds the installed backend and process group"
elif [ -n "${CI:-}" ]; then
    echo "error: there is no PyTorch that can load this wheel" >&2
    exit 1
else
    echo "note: there is no PyTorch that can load this wheel, so the entry points were not tried"
fi
