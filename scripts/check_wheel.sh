#!/bin/sh
# Installs the Python package as a user would, into a new virtual environment, and uses it from elsewhere.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
unset PYTHONPATH

"$("$root/scripts/find_python.sh" venv ensurepip Python.h)" -m venv "$folder/venv"
python=$folder/venv/bin/python
"$python" -m pip install --quiet --disable-pip-version-check "$root"
cd "$folder"

"$python" - <<'END'
import importlib.metadata, importlib.util, subprocess, sys
import plait

files = {str(file) for file in importlib.metadata.files("plait")}
assert plait.__file__.startswith(sys.prefix), plait.__file__
assert plait.__version__ == importlib.metadata.version("plait")
assert {"plait/py.typed", "plait/_native.pyi"} <= files
assert {file.split("/")[0] for file in files} == {"plait", f"plait-{plait.__version__}.dist-info"}
assert not importlib.util.find_spec("msccl") and not importlib.util.find_spec("hcclang")
assert b"libplait" not in subprocess.check_output(["ldd", plait._native.__file__])
END

"$python" "$root/examples/ring_allreduce.py" 4 >ring.xml
grep -q 'coll="allreduce"' ring.xml

cat >wrong.py <<'END'
from msccl.language.collectives import *
from msccl.topologies import ring

with MSCCLProgram("half", ring(2), AllGather(2, 1, True), 1):
    chunk(0, Buffer.input, 0).copy(1, Buffer.output, 0)
    XML()
END
status=0
"$python" -m plait.msccl wrong.py >wrong.xml 2>wrong.log || status=$?
if [ $status != 1 ] || [ -s wrong.xml ] || ! grep -q 'wrong.py:4' wrong.log; then
    echo "error: the installed package did not reject a wrong program (status $status)" >&2
    cat wrong.log >&2
    exit 1
fi
echo "the installed package works"
