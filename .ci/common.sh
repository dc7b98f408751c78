# Sourced by each script here. It leaves them in the root of the clone, with an empty $scratch.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export SKBUILD_CMAKE_DEFINE=VECSHAP_WERROR=ON PIP_PROGRESS_BAR=off PIP_QUIET=1

step() { printf '\n== %s\n' "$*"; }

# need PROGRAM PACKAGE...: installs Debian's packages unless the program is there.
need() {
  command -v "$1" >/dev/null && return
  apt-get update -qq
  apt-get install -y -qq "${@:2}" >/dev/null
}
