# `dist generate` puts these steps into the release workflow.
- name: Check that the installer will download from this repository
  run: |
    line="repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\""
    if ! grep -qixF "$line" crates/crewbook/Cargo.toml; then
      echo "::error::Put this in crates/crewbook/Cargo.toml, and tag again: $line"
      exit 1
    fi
- name: Install Rust
  run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
