#!/usr/bin/env bash
# Installs edgewhale as a systemd service, from a clone or an unpacked bundle.
set -euo pipefail
umask 022

usage() {
    cat <<'END'
Usage: install.sh [--config FILE]      install or upgrade; FILE is used if there is no config yet
       install.sh --uninstall          remove the program; keep the config, the data and the user
       install.sh --uninstall --purge  remove those too
END
}

top=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-/usr/bin/python3}
prefix=/opt/edgewhale
config=/etc/edgewhale/edgewhale.toml
unit=/etc/systemd/system/edgewhale.service
first_config=$top/deploy/configs/default.toml

say() { echo "install.sh: $*" >&2; }
fail() { say "$1"; exit "${2:-1}"; }
booted() { [[ -d /run/systemd/system ]]; }
from_bundle() { [[ -d $top/wheels ]]; }

check_bundle() {
    (cd "$top" && sha256sum --check --quiet SHA256SUMS >/dev/null 2>&1) ||
        fail "the bundle in $top is damaged; copy it again"
    local here
    here="$(uname -m) $("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')"
    [[ $here == "$(<"$top/TARGET")" ]] ||
        fail "this bundle is for $(<"$top/TARGET"); make one with deploy/bundle.sh $here"
}

check_root() { [[ $EUID -eq 0 ]] || fail "this needs root; run it with sudo" 2; }

check_machine() {
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
        fail "$python is not Python 3.11 or later; install that, and name it in PYTHON"
    if from_bundle; then check_bundle; fi
    command -v systemctl >/dev/null || fail "there is no systemd here; see docs/deployment.md"
}

# A release is built beside the running one, so a failure or a power cut leaves that one whole.
build_release() {
    chmod 755 "$release"
    if from_bundle; then
        "$python" -m venv --without-pip "$release"
        local pip=("$top"/wheels/pip-*.whl)
        "$release/bin/python" "${pip[0]}/pip" install --quiet --no-index --no-cache-dir \
            --find-links "$top/wheels" 'edgewhale[console]'
    else
        "$python" -m venv "$release" || fail "can't make an environment; install python3-venv"
        "$release/bin/pip" install --quiet --no-cache-dir "${top}[console]"
    fi
    cp "$top/systemd/edgewhale.service" "$release/"
}

check_config() {
    local file=$first_config
    if [[ -e $config ]]; then file=$config; fi
    "$release/bin/python" -I - "$file" <<'END' || fail "nothing was changed" 2
import sys
from pathlib import Path

from edgewhale.config.load import load_config
from edgewhale.errors import EdgewhaleError

try:
    load_config(Path(sys.argv[1]))
except EdgewhaleError as error:
    sys.exit(f"install.sh: {error}")
END
}

add_user_and_config() {
    systemd-sysusers --inline 'u edgewhale - "edgewhale" /var/lib/edgewhale' \
        'm edgewhale audio' 'm edgewhale dialout'
    [[ -d /var/lib/edgewhale ]] || install -d -o edgewhale -g edgewhale -m 750 /var/lib/edgewhale
    [[ -d /etc/edgewhale/keys ]] || install -d -o edgewhale -g edgewhale -m 700 /etc/edgewhale/keys
    if [[ -e $config ]]; then
        say "keeping $config"
    else
        install -g edgewhale -m 640 "$first_config" "$config"
    fi
}

switch_to() {
    sync
    ln -sfn "$1" "$prefix/next"
    mv -T "$prefix/next" "$prefix/current"
    ln -sfn "$prefix/current/bin/edgewhale" /usr/local/bin/edgewhale
    install -m 644 "$1/edgewhale.service" "$unit"
    systemctl --quiet enable edgewhale
    sync
}

restart() { ! booted || { systemctl daemon-reload && systemctl restart edgewhale; }; }

remove_other_releases() {
    local folder
    for folder in "$prefix"/release-*; do
        [[ $folder -ef $prefix/current ]] || rm -rf "$folder"
    done
}

install_or_upgrade() {
    check_machine
    check_root
    mkdir -p "$prefix"
    exec 9<"$prefix"
    flock --nonblock 9 || fail "another install.sh is running; wait for it to end"
    local previous
    previous=$(readlink "$prefix/current" || true)
    trap remove_other_releases EXIT
    release=$(mktemp -d "$prefix/release-XXXXXX")
    build_release
    check_config
    add_user_and_config
    switch_to "$release"
    if ! restart; then
        if [[ -n $previous ]]; then
            say "going back to the earlier release"
            switch_to "$previous"
            restart || true
        fi
        fail "the service did not start; see journalctl -u edgewhale"
    fi
    [[ $(PATH=$PATH:/sbin ldconfig -p) == *libportaudio.so* ]] ||
        say "PortAudio is missing, so sound cards can't be read; install libportaudio2"
    say "installed; the config is $config, and edgewhale watch shows what is heard"
}

uninstall() {
    check_root
    if [[ -e $unit ]]; then
        if booted; then systemctl stop edgewhale; fi
        systemctl --quiet disable edgewhale
    fi
    rm -rf "$unit" "$prefix" /usr/local/bin/edgewhale
    if $purge; then
        rm -rf /etc/edgewhale /var/lib/edgewhale "$unit.d"
        if getent passwd edgewhale >/dev/null; then userdel edgewhale; fi
        if getent group edgewhale >/dev/null; then groupdel edgewhale; fi
    else
        say "kept /etc/edgewhale and /var/lib/edgewhale; --uninstall --purge removes them"
    fi
    if booted; then systemctl daemon-reload; fi
}

action=install_or_upgrade
purge=false
while (($#)); do
    case $1 in
    --config)
        [[ -f ${2:-} ]] || fail "--config needs a file that exists" 2
        first_config=$2
        shift
        ;;
    --uninstall) action=uninstall ;;
    --purge) purge=true ;;
    -h | --help) usage && exit ;;
    *) fail "unknown argument $1; see --help" 2 ;;
    esac
    shift
done
if [[ $action == uninstall ]]; then
    uninstall
elif $purge; then
    fail "--purge goes with --uninstall" 2
else
    install_or_upgrade
fi
