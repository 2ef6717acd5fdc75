#!/bin/sh
# Writes .env beside this file, with new secrets: new-env.sh HOST TLS
# TLS is an email address for Let's Encrypt, "internal" for Caddy's own authority, or "CERTIFICATE KEY".
set -eu
cd "$(dirname "$0")"

fail() {
    echo "$1" >&2
    exit 2
}

secret() {
    od -An -N32 -tx1 /dev/urandom | tr -d ' \n'
}

[ $# -eq 2 ] || fail "Usage: new-env.sh boundwatch.example.org admin@example.org"
case $1 in "" | *[!A-Za-z0-9.-]*) fail "The host must be a plain name, such as boundwatch.example.org." ;; esac
case $2 in
    *[!A-Za-z0-9@/._+\ -]*) fail "TLS may hold only letters, digits, spaces and @/._+-" ;;
    internal | ?*@?* | /*\ /*) ;;
    *) fail 'TLS must be an email address, "internal", or "/certificates/CERTIFICATE /certificates/KEY".' ;;
esac
[ ! -e .env ] || fail ".env exists, and the data can be read only with its secrets."

umask 077
cat >.env <<END
BOUNDWATCH_HOST=$1
BOUNDWATCH_TLS='$2'
BOUNDWATCH_SECRET_KEY=$(secret)
BOUNDWATCH_ENCRYPTION_KEY=$(secret)
BOUNDWATCH_WORKER_TOKEN=$(secret)
POSTGRES_PASSWORD=$(secret)
REDIS_PASSWORD=$(secret)
END
