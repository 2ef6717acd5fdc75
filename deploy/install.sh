#!/bin/sh
# Installs this checkout into .venv, with the extras named in $1. PYTHON chooses the interpreter.
set -eu
cd "$(dirname "$0")/.."

find_python() {
    for python in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11 python}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            return
        fi
    done
    echo "Boundwatch needs Python 3.11 or later. Install it, or name it with PYTHON=..." >&2
    exit 2
}

has_pip() {
    "$1" -m pip --version >/dev/null 2>&1
}

# Debian and Ubuntu ship Python without ensurepip, so pip may have to come from elsewhere.
make_venv() {
    find_python
    "$python" -m venv --clear .venv >/dev/null 2>&1 && return
    "$python" -m venv --clear --without-pip .venv
    if has_pip "$python" && "$python" -m pip --python .venv/bin/python install --quiet pip; then
        return
    fi
    if command -v uv >/dev/null && uv pip install --quiet --python .venv/bin/python pip; then
        return
    fi
    rm -rf .venv
    package=$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')
    echo "This Python has neither ensurepip nor pip. Install the package $package (python3-venv), and try again." >&2
    exit 2
}

# CuPy launches the kernels. There is one build of it for each major version of the driver's CUDA.
cupy_extra() {
    case $(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version: *\([0-9]*\).*/\1/p') in
        12) echo cuda12 ;;
        1[3-9]) echo cuda13 ;;
    esac
}

has_pip .venv/bin/python || make_venv
extras=$(echo ${1:-} $(cupy_extra) | tr ' ' ,)
echo "Installing into .venv. The first time takes a minute or two."
.venv/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt \
    --editable ".${extras:+[$extras]}"
.venv/bin/python -m compileall -q boundwatch collectors workers dashboard compatibility manage.py
