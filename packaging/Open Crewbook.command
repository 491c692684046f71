#!/bin/sh
# For a double-click: opens the dashboard on ~/Crewbook, from a terminal window that stops it when it is closed.
set -eu
here=$(cd "$(dirname "$0")" && pwd)

# Finder starts this in a terminal, but a file manager on Linux may not.
if [ ! -t 0 ] && [ "${1:-}" != --here ]; then
  for terminal in xdg-terminal-exec 'konsole -e' 'gnome-terminal --' 'ptyxis --' 'xfce4-terminal -x' \
    'mate-terminal -x' 'x-terminal-emulator -e' 'xterm -e'; do
    if command -v "${terminal% *}" >/dev/null; then
      # shellcheck disable=SC2086 # A program and its flag.
      exec $terminal "$here/${0##*/}" --here
    fi
  done
fi

if ! "$here/crewbook-dashboard"; then
  # The window would close with the reason in it.
  echo "Press Enter to close this window." >&2
  read -r _ || true
  exit 1
fi
