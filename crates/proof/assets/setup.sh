# shellcheck shell=sh
# Read by a check's shell before its command. A runner that starts takes CREWBOOK_REPORT out of its
# environment, so that whatever its tests run stays out of the report.

export CREWBOOK_REPORT="$TMPDIR/.crewbook-report" CREWBOOK_SHELL=$$
export PYTHONPATH="$CREWBOOK_REPORT/python${PYTHONPATH:+:$PYTHONPATH}"
export NODE_OPTIONS="--require \"$CREWBOOK_REPORT/node/hook.cjs\"${NODE_OPTIONS:+ $NODE_OPTIONS}"
if command -v go >/dev/null; then PATH="$CREWBOOK_REPORT/go:$PATH"; fi
if command -v cargo >/dev/null; then PATH="$CREWBOOK_REPORT/cargo:$PATH"; fi
