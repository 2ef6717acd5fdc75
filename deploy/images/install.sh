#!/bin/sh
# Installs Boundwatch into an image of Debian 12 or Ubuntu 24.04: install.sh EXTRAS [PACKAGE...]
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
extras=$1
shift

apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    ca-certificates git python3 python3-venv tini "$@"
rm -rf /var/lib/apt/lists/*

python3 -m venv /opt/boundwatch
/opt/boundwatch/bin/pip install --no-cache-dir --constraint "$source/constraints.txt" "$source${extras:+[$extras]}"

groupadd --gid 10001 boundwatch
useradd --uid 10001 --gid 10001 --home-dir /var/lib/boundwatch --no-create-home boundwatch
install -d -o boundwatch -g boundwatch -m 700 /var/lib/boundwatch
install -m 755 "$source/deploy/images/start-worker.sh" /opt/boundwatch/bin/
