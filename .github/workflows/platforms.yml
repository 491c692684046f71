# The tests and the drill on the platforms that `.ci/run` cannot run.
name: platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: platforms-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: 0
  CARGO_PROFILE_DEV_DEBUG: "false"
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-15, sandbox: seatbelt }
          - { os: ubuntu-24.04-arm, sandbox: bubblewrap }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Install bubblewrap, and let it make namespaces
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install setsid, with which the tests detach a process
        if: runner.os == 'macOS'
        run: |
          brew install util-linux
          ln -s "$(brew --prefix util-linux)/bin/setsid" "$(brew --prefix)/bin/setsid"
      - name: Build
        id: build
        run: cargo test --workspace --locked --no-run
      # Without a sandbox, the tests that need one would be skipped.
      - name: Require the sandbox
        env:
          SANDBOX: ${{ matrix.sandbox }}
        run: |
          target/debug/crewbook -C "$RUNNER_TEMP" --json doctor | tee "$RUNNER_TEMP/doctor.json"
          jq -e '.sandbox.level == env.SANDBOX and (.other_processes | all)' "$RUNNER_TEMP/doctor.json"
      - name: Drill
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: target/debug/crewbook -C "$RUNNER_TEMP" drill
      - name: Test
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: cargo test --workspace --locked --no-fail-fast
