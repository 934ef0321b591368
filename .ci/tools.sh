# Programs that Debian lacks, or has in another version. They are kept outside the checkout, between runs.

tools=${PHASELOOP_CI_TOOLS:-${TMPDIR:-/tmp}/phaseloop-ci}

# from_conda_forge NAME PACKAGE...: installs the packages in $tools/NAME, unless that was done before.
from_conda_forge() {
  [[ -e $tools/$1/.complete ]] && return
  rm -rf "${tools:?}/$1"
  micromamba create -y -q -p "$tools/$1" -c conda-forge "${@:2}"
  touch "$tools/$1/.complete"
}

use_node() {
  from_conda_forge node-24.16.0 nodejs=24.16.0
  PATH=$tools/node-24.16.0/bin:$PATH
}

use_geckodriver() {
  from_conda_forge geckodriver-0.37.1 geckodriver=0.37.1
  PATH=$tools/geckodriver-0.37.1/bin:$PATH
}

# A compiler for other systems: their standard libraries where conda-forge has them, and the source for the rest.
use_cross_rust() {
  from_conda_forge rust-cross rust=1.96 rust-src=1.96 rust-std-{aarch64-apple-darwin,x86_64-pc-windows-msvc}=1.96
  PATH=$tools/rust-cross/bin:$PATH
}
