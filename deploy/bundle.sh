#!/usr/bin/env bash
# Packs edgewhale, all its Python dependencies and the installer, for a machine with no network.
set -euo pipefail

machine=${1:-}
version=${2:-3.11}
if [[ ! $machine =~ ^(aarch64|x86_64)$ || ! $version =~ ^3\.[1-9][0-9]$ ]]; then
    echo "Usage: bundle.sh aarch64|x86_64 [PYTHON_VERSION [FOLDER]]" >&2
    echo "The Python version is the target's, 3.11 unless given. FOLDER is dist unless given." >&2
    exit 2
fi

top=$(cd "$(dirname "$0")/.." && pwd)
out=${3:-$top/dist}
pip=("${PYTHON:-python3}" -m pip --quiet)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${pip[@]}" wheel --no-deps --wheel-dir "$work" "$top"
wheel=("$work"/edgewhale-*.whl)
name=$(basename "${wheel[0]}" -py3-none-any.whl)-$machine-py$version
bundle=$work/$name

# Wheels for glibc 2.28 and earlier, which any system with Python 3.11 can load.
platforms=(--platform "manylinux2014_$machine")
for glibc in {28..17}; do platforms+=(--platform "manylinux_2_${glibc}_$machine"); done
"${pip[@]}" download --dest "$bundle/wheels" --only-binary :all: --python-version "$version" \
    "${platforms[@]}" "${wheel[0]}[console]" pip

cp -r "$top"/{deploy,systemd,docs,examples,README.md,LICENSE} "$bundle/"
rm "$bundle/deploy/bundle.sh"
echo "$machine $version" >"$bundle/TARGET"
(cd "$bundle" && sha256sum TARGET wheels/* systemd/* deploy/install.sh >SHA256SUMS)
mkdir -p "$out"
tar --create --file "$out/$name.tar" --directory "$work" --owner 0 --group 0 "$name"
echo "$out/$name.tar"
