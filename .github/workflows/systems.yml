# The README's two commands, on each system. `.ci/run` has the other checks, and needs Debian.
name: systems

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  readme:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The runners come with a stable Rust and its C compiler, which is all that the README asks for.
      - run: cargo run --example phases
      - run: cargo test --workspace --exclude example-service
