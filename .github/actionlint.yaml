paths:
  # dist writes this file, and leaves GitHub's own variables unquoted and its redirections ungrouped.
  .github/workflows/release.yml:
    ignore: ["SC2086:info", "SC2129:style"]
