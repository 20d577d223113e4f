#!/bin/sh
# Installs what is missing from the system's packages, or names it where that cannot be done.
# Usage: setup.sh GROUP...   of build, test, mpi, optional (MPI and more toolchains, for tests), lint, bench,
# venv, torch (PyTorch and what its tests need, under build/torch) and dace (under build/dace1 and build/dace2).
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$root/build/venv
linters="ruff==0.14.0 mypy==1.18.2"
torch_version=2.13
beside_torch="numpy pytest hypothesis transformers ml_dtypes"
# DaCe 1.0 cannot simplify loops with NetworkX 3.6, and its NumPy has no wheels for a Python after 3.12.
dace1="dace==1.0.2 numpy==1.26.4 networkx==3.4.2 sympy==1.14.0"
dace2="dace==2.0.0b2 sympy==1.14.0"

has() { command -v "$1" >/dev/null; }
has_python() { "$root/scripts/find_python.sh" "$@" >/dev/null; }
has_torch() { "$root/scripts/find_torch.sh" $beside_torch >/dev/null; }
has_dace() { "$root/scripts/find_dace.sh" "$1" >/dev/null; }

# links COMPILER HEADER FLAGS...: whether a program that includes the header can be built.
links() {
    compiler=$1 header=$2
    shift 2
    program=$(mktemp)
    status=0
    { printf '#include <%s.h>\n' setjmp stdarg stddef stdint "$header" && echo 'int main(void) { return 0; }'; } |
        $compiler -x c - -o "$program" "$@" 2>/dev/null || status=1
    rm -f "$program"
    return $status
}

c_compiler() {
    echo "${CC:-$(command -v cc || command -v gcc || command -v clang || echo cc)}"
}

manager=none
for candidate in apt-get dnf pacman apk; do
    if has $candidate; then manager=$candidate && break; fi
done

# lack NAME APT DNF PACMAN APK: records something that is missing, and its packages under each manager.
lack() {
    missing="${missing:+$missing, }$1"
    case $manager in
    apt-get) packages="$packages $2" ;;
    dnf) packages="$packages $3" ;;
    pacman) packages="$packages $4" ;;
    apk) packages="$packages $5" ;;
    esac
}

survey_build() {
    cc=$(c_compiler)
    links "$cc" stdio || lack "a C compiler" "gcc libc6-dev" gcc gcc "gcc musl-dev"
    if ! links "$cc" omp -fopenmp; then
        case $($cc --version 2>/dev/null) in
        *clang*) lack OpenMP libomp-dev libomp-devel openmp openmp-dev ;;
        *) lack OpenMP libgomp1 libgomp gcc-libs libgomp ;;
        esac
    fi
    links "$cc" zlib -lz || lack zlib zlib1g-dev zlib-devel zlib zlib-dev
    links "$cc" jansson -ljansson || lack Jansson libjansson-dev jansson-devel jansson jansson-dev
    links "$cc" expat -lexpat || lack Expat libexpat1-dev expat-devel expat expat-dev
    has cmake || lack CMake cmake cmake cmake cmake
    has make || lack make make make make make
}

survey_test() {
    links "$(c_compiler)" cmocka -lcmocka || lack cmocka libcmocka-dev libcmocka-devel cmocka cmocka-dev
    has_python numpy pytest || lack "Python with NumPy and pytest" "python3-numpy python3-pytest" \
        "python3-numpy python3-pytest" "python-numpy python-pytest" "py3-numpy py3-pytest"
    has_python numpy pytest Python.h || lack "Python's headers" python3-dev python3-devel python python3-dev
}

# torch.compile generates C++.
survey_bench() {
    has c++ || lack "a C++ compiler" g++ gcc-c++ gcc g++
}

survey_torch() {
    survey_bench
    has micromamba || has_torch || survey_venv
}

# DaCe generates C++.
survey_dace() {
    survey_bench
    { has_dace 1 && has_dace 2; } || survey_venv
}

survey_venv() {
    has_python venv ensurepip || lack "Python with venv" python3-venv python3 python python3
}

# Arch has no MPICH, and Alpine's cannot be installed beside Open MPI.
survey_mpi() {
    links mpicc.openmpi mpi || links /usr/lib64/openmpi/bin/mpicc mpi || { has ompi_info && links mpicc mpi; } ||
        lack "Open MPI" "libopenmpi-dev openmpi-bin" openmpi-devel openmpi "openmpi openmpi-dev"
    case $manager in pacman | apk) return ;; esac
    links mpicc.mpich mpi || links /usr/lib64/mpich/bin/mpicc mpi || { has mpichversion && links mpicc mpi; } ||
        lack MPICH "libmpich-dev mpich" mpich-devel "" ""
}

survey_optional() {
    survey_mpi
    has_python numpy pytest mpi4py || lack mpi4py python3-mpi4py python3-mpi4py-openmpi python-mpi4py py3-mpi4py
    has ip || has /usr/sbin/ip || lack iproute2 iproute2 iproute iproute2 iproute2
    has ninja || lack Ninja ninja-build ninja-build ninja samurai
    has dot || lack Graphviz graphviz graphviz graphviz graphviz
    has chromium || has chromium-browser || has google-chrome || lack Chromium chromium chromium chromium chromium
    has ccache || lack ccache ccache ccache ccache ccache
    has pkg-config || lack pkg-config pkg-config pkgconf-pkg-config pkgconf pkgconf
    survey_bench
    links "$(c_compiler)" stdio -lopenblas || lack OpenBLAS libopenblas-dev openblas-devel openblas openblas-dev
    links clang omp -fopenmp || lack "clang with OpenMP" "clang libomp-dev" "clang libomp-devel" \
        "clang openmp" "clang openmp-dev"
    links clang stdio -fsanitize=address,undefined || lack "clang's sanitizers" libclang-rt-dev \
        compiler-rt compiler-rt compiler-rt
    links gcc stdio -fsanitize=address,undefined || lack "gcc's sanitizers" gcc "libasan libubsan" gcc ""
    if [ "$(uname -m)" != aarch64 ]; then
        links aarch64-linux-gnu-gcc stdio || lack aarch64-linux-gnu-gcc \
            "gcc-aarch64-linux-gnu libc6-dev-arm64-cross" gcc-aarch64-linux-gnu aarch64-linux-gnu-gcc ""
    fi
    has qemu-aarch64 || lack qemu-aarch64 qemu-user qemu-user qemu-user qemu-aarch64
}

survey_lint() {
    has clang-format || lack clang-format clang-format clang-tools-extra clang clang-extra-tools
    has clang-tidy || lack clang-tidy clang-tidy clang-tools-extra clang clang-extra-tools
    survey_venv
}

survey() {
    missing='' packages=''
    for group in "$@"; do "survey_$group"; done
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; elif has sudo; then sudo "$@"; else return 1; fi
}

install_command() {
    case $manager in
    apt-get) echo "apt-get install -y --no-install-recommends$packages" ;;
    dnf) echo "dnf install -y$packages" ;;
    pacman) echo "pacman -S --needed --noconfirm$packages" ;;
    apk) echo "apk add$packages" ;;
    esac
}

install_packages() {
    echo "Installing $missing:$packages"
    # One broken source must not stop an install from the others.
    if [ $manager = apt-get ]; then as_root apt-get update -qq || true; fi
    as_root env DEBIAN_FRONTEND=noninteractive $(install_command)
}

pip_install() {
    if ! [ -x "$venv/bin/pip" ]; then
        python=$("$root/scripts/find_python.sh" venv ensurepip) && "$python" -m venv "$venv" || return 1
    fi
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# conda-forge's build is for the CPU alone, and a tenth the size of PyPI's with its CUDA libraries.
install_torch() {
    own=$root/build/torch
    echo "Installing PyTorch under $own" >&2
    rm -rf "$own"
    if has micromamba; then
        micromamba create --yes --quiet --prefix "$own" --channel conda-forge python=3.12 pip \
            "pytorch-cpu=$torch_version" $beside_torch && return
        rm -rf "$own"
    fi
    "$("$root/scripts/find_python.sh" venv ensurepip)" -m venv "$own"
    "$own/bin/pip" install --quiet --disable-pip-version-check "torch==$torch_version.*" $beside_torch
}

# install_dace MAJOR PACKAGES...
install_dace() {
    own=$root/build/dace$1
    shift
    echo "Installing $1 under $own" >&2
    rm -rf "$own"
    python=$("$root/scripts/find_python.sh" venv ensurepip)
    if has micromamba && "$python" -c 'import sys; sys.exit((3, 10) <= sys.version_info < (3, 13))'; then
        micromamba create --yes --quiet --prefix "$own" --channel conda-forge python=3.12 pip
    else
        "$python" -m venv "$own"
    fi
    "$own/bin/pip" install --quiet --disable-pip-version-check "$@"
}

wants() { case " $groups " in *" $1 "*) ;; *) return 1 ;; esac }

groups=$*
survey "$@"
if [ -n "$missing" ]; then
    if [ -n "$packages" ]; then install_packages || true; fi
    if wants test && ! has_python numpy pytest Python.h; then pip_install numpy pytest || true; fi
    survey "$@"
fi
if [ -n "$missing" ]; then
    echo "error: this machine lacks $missing" >&2
    if [ -n "$packages" ]; then echo "As root, run: $(install_command)" >&2; fi
    exit 3
fi
if wants lint; then pip_install $linters; fi
if wants torch && ! has_torch; then install_torch; fi
if wants dace && ! has_dace 1; then install_dace 1 $dace1; fi
if wants dace && ! has_dace 2; then install_dace 2 $dace2; fi
