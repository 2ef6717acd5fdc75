#!/bin/sh
# Runs its arguments as the worker's user, with no capability, in a container where builds can have their own /proc.
# Start it as root, with SYS_ADMIN, SETUID, SETGID and SETPCAP.
#
# NVIDIA's runtime covers part of /proc, and Linux then refuses bubblewrap a new one unless a whole one is mounted
# somewhere. This one shows only the container's processes, and lies in a folder that only root can enter.
set -eu
spare=/run/boundwatch-proc

mkdir -p "$spare/proc"
chmod 700 "$spare"
mount -t proc -o nosuid,nodev,noexec proc "$spare/proc" ||
    echo "Cannot mount a spare /proc, so builds may have no /proc/self." >&2

export HOME=/var/lib/boundwatch
exec setpriv --reuid=10001 --regid=10001 --keep-groups --inh-caps=-all --bounding-set=-all --no-new-privs -- "$@"
