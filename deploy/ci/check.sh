#!/usr/bin/env bash
# What the GitHub Action and the GitLab template both do: check.sh FOLDER_FOR_REPORTS
# Its settings are the BOUNDWATCH_CI_* variables, and its exit status is that of `boundwatch check`.
set -Eeuo pipefail
trap 'exit 2' ERR # status 1 says that a kernel failed

source=$(cd "$(dirname "$0")/../.." && pwd)
reports=$1
directory=${BOUNDWATCH_CI_DIRECTORY:-.}
boundwatch=boundwatch
base_ref=refs/boundwatch/base

fail() {
    printf 'boundwatch: %s\n' "$1" >&2
    exit 2
}

# A CI container often runs as another user than the one who owns the checkout.
trust_checkout() {
    local top count=${GIT_CONFIG_COUNT:-0}
    top=$(cd -- "$directory" && pwd -P)
    while [[ $top && ! -e $top/.git ]]; do top=${top%/*}; done
    [[ $top ]] || return 0
    export "GIT_CONFIG_KEY_$count=safe.directory" "GIT_CONFIG_VALUE_$count=$top" GIT_CONFIG_COUNT=$((count + 1))
}

repo() {
    git -C "$directory" "$@"
}

fetch() {
    repo fetch --quiet --no-tags --no-recurse-submodules "$@"
}

is_shallow() {
    [[ $(repo rev-parse --is-shallow-repository) == true ]]
}

install_boundwatch() {
    boundwatch=$source/.venv/bin/boundwatch
    env -u BOUNDWATCH_TOKEN sh "$source/deploy/install.sh"
    command -v hipcc >/dev/null || [[ -x /opt/rocm/bin/hipcc ]] || env -u BOUNDWATCH_TOKEN "$boundwatch" toolkit
}

# Python's images have make and g++, but neither of these.
install_cmake() {
    local missing=() tool
    [[ $(repo ls-files -- ':/*CMakeLists.txt' 2>/dev/null) ]] || return 0
    for tool in cmake ninja; do command -v $tool >/dev/null || missing+=("$tool"); done
    ((${#missing[@]})) || return 0
    env -u BOUNDWATCH_TOKEN "$source/.venv/bin/python" -m pip install --quiet --disable-pip-version-check "${missing[@]}"
    export PATH=$PATH:$source/.venv/bin
}

switch_to() {
    repo checkout --quiet --detach "$1" && repo submodule --quiet update --recursive
}

# A forge checks out its trial merge, which is no commit of the project's history.
leave_trial_merge() {
    local head=$1 depth=()
    checked_out=$(repo rev-parse HEAD)
    [[ $checked_out != "$head" ]] || return 0
    # Anything else was checked out on purpose, perhaps to keep a fork's code away from this job's secrets.
    grep -qxF -- "parent $head" <(repo cat-file commit HEAD | sed '/^$/q') ||
        fail "The checkout is neither the pull request's head, $head, nor its trial merge."
    if is_shallow; then depth=(--depth=1); fi
    repo cat-file -e "$head" 2>/dev/null || fetch "${depth[@]}" origin "$head"
    trap 'switch_to "$checked_out" || true' EXIT
    switch_to "$head" || fail "Cannot check out the pull request's head, $head."
}

# Where history is cut off on either side, git may name an older commit than the true merge base.
has_merge_base() {
    repo merge-base HEAD "$base_ref" >/dev/null 2>&1 || return 1
    is_shallow || return 0
    ! (cd -- "$directory" && grep -qxFf "$(git rev-parse --git-path shallow)" <(git rev-list "HEAD...$base_ref"))
}

fetch_base() {
    local base=${1#origin/} depth known
    git check-ref-format --allow-onelevel "refs/heads/$base" || fail "The base \"$1\" is no branch, tag or commit."
    local wanted=(origin "+$base:$base_ref")
    if is_shallow; then
        for depth in 50 1000; do
            fetch --depth=$depth "${wanted[@]}" "$(repo rev-parse HEAD)" && has_merge_base && return
        done
    fi
    if is_shallow; then wanted=(--unshallow "${wanted[@]}"); fi
    if ! fetch "${wanted[@]}"; then # a whole clone may have it, and no credentials left
        known=$(repo rev-parse --quiet --verify "refs/remotes/origin/$base" ||
            repo rev-parse --quiet --verify --end-of-options "$base^{commit}" || true)
        [[ $known ]] || fail "Cannot fetch the base \"$1\" from origin."
        repo update-ref "$base_ref" "$known"
    fi
    has_merge_base || fail "No merge base with \"$1\" can be found."
}

[[ -d $directory ]] || fail "There is no folder \"$directory\"."
trust_checkout
case ${BOUNDWATCH_CI_INSTALL:-true} in
    true)
        install_boundwatch
        install_cmake
        ;;
    false) command -v boundwatch >/dev/null || fail "boundwatch is not on PATH, and install is false." ;;
    *) fail "install must be true or false." ;;
esac

options=("--markdown=$reports/boundwatch.md" "--sarif=$reports/boundwatch.sarif" "--junit=$reports/boundwatch.xml")
if [[ ${BOUNDWATCH_CI_HEAD:-} ]]; then
    leave_trial_merge "$BOUNDWATCH_CI_HEAD"
fi
if [[ ${BOUNDWATCH_CI_BASE:-} ]]; then
    fetch_base "$BOUNDWATCH_CI_BASE"
    options+=("--base=$base_ref")
fi
if [[ ${BOUNDWATCH_CI_CONFIG:-} ]]; then
    options+=("--config=$BOUNDWATCH_CI_CONFIG")
fi
while read -r build; do
    if [[ $build ]]; then options+=("--build=$build"); fi
done <<<"${BOUNDWATCH_CI_BUILDS:-}"
if [[ ${BOUNDWATCH_CI_URL:-} && ${BOUNDWATCH_TOKEN:-} ]]; then
    options+=("--upload=$BOUNDWATCH_CI_URL")
elif [[ ${BOUNDWATCH_CI_URL:-} ]]; then
    echo "There is no token, as on a fork, so nothing is uploaded." >&2
else
    unset BOUNDWATCH_TOKEN # only --upload keeps it from the build
fi

"$boundwatch" check "${options[@]}" -- "$directory" || exit
