# Sourced by each script here. It leaves them in the root of the clone, with an empty $scratch.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export SKBUILD_CMAKE_DEFINE=VECSHAP_WERROR=ON PIP_PROGRESS_BAR=off PIP_QUIET=1
export UV_NO_PROGRESS=1 UV_SYSTEM_CERTS=1
# Python compiles each module on its first import, and the tests' many children reuse that.
export PIP_COMPILE=0
unset PYTHONDONTWRITEBYTECODE

# Builds with the same flags share their objects. ccache matches on the compiler's name and on the
# relative paths of the sources, so each build folder is three levels below its source tree.
export CXX=g++ CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_GENERATOR=Ninja
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1

step() { printf '\n== %s\n' "$*"; }

install_debian_packages() {
  local packages=(ccache clang cmake doctest-dev g++ g++-aarch64-linux-gnu libclang-rt-dev
    libomp-dev ninja-build qemu-user zlib1g-dev)
  command -v java >/dev/null || packages+=(default-jre-headless)
  [[ $(dpkg --status "${packages[@]}" 2>&1 | grep -c ' ok installed$') == "${#packages[@]}" ]] &&
    return
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
}
