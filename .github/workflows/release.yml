# Tests and packages `flow` on each system. It keeps the packages as artifacts of the run, and publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # A Linux binary needs the glibc that it was built against or a later one, so it is built on the oldest runner.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      CARGO_INCREMENTAL: "0"
      CARGO_PROFILE_DEV_DEBUG: "false"
      # Windows users then need no Visual C++ runtime, and the build needs no assembler.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal

      - name: Test
        run: cargo test --locked --no-fail-fast

      - name: Package
        run: python packaging/build

      - name: Install the wheel and the npm package, and run a workflow with each
        run: |
          python -m pip install --no-index target/packages/*.whl
          npm install --prefix "$RUNNER_TEMP/npm" ./target/packages/*.tgz
          export FLOWSTATE_DB="$RUNNER_TEMP/flow.db"
          for flow in flow flowstate-rs "$RUNNER_TEMP/npm/node_modules/.bin/flow"; do
            "$flow" run crates/mcp/workflows/hello-world/workflow.yaml
          done

      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: target/packages
          if-no-files-found: error
