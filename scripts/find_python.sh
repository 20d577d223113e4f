#!/bin/sh
# Prints the path of a Python that has all the modules named as arguments, or fails. The name Python.h
# asks for the headers that an extension is built with.
# The first python3 on the PATH is often a version manager's, which sees none of the system's packages.
root=$(cd "$(dirname "$0")/.." && pwd)
check='
import importlib.util, os, sys, sysconfig
def has(name):
    if name.endswith(".h"):
        return os.path.exists(os.path.join(sysconfig.get_path("include"), name))
    return importlib.util.find_spec(name)
sys.exit(sys.version_info < (3, 9) or not all(map(has, sys.argv[1:])))'
set -f
IFS=:
for folder in $PATH /usr/bin "$root/build/venv/bin"; do
    if [ -x "$folder/python3" ] && "$folder/python3" -c "$check" "$@" 2>/dev/null; then
        printf '%s\n' "$folder/python3"
        exit 0
    fi
done
exit 1
