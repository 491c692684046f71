#!/bin/sh
# Stands in for `go` and `cargo`, and adds flags to their `test` command alone. GOFLAGS cannot do
# that: with -json in it, `go list` prints something else and `go vet` passes whatever it finds.

here=${0%/*} program=${0##*/}
rest=$PATH: others=
while [ -n "$rest" ]; do
  [ "${rest%%:*}" = "$here" ] || others=$others${rest%%:*}:
  rest=${rest#*:}
done
PATH=${others%:}

# Output that goes to a file or to another program has to keep its form.
is_read_by_crewbook() {
  # shellcheck disable=SC3013 # Every sh in use has -ef.
  [ ! -d /proc/self ] || [ "/proc/$$/fd/1" -ef "/proc/$CREWBOOK_SHELL/fd/1" ]
}

subcommand() {
  while [ $# -gt 0 ]; do
    case $1 in
      -C | -Z | --color | --config) shift ;;
      -* | +*) ;;
      *) command=$1 && return ;;
    esac
    [ $# -eq 0 ] || shift
  done
}

command=
subcommand "$@"
case $program:$command in
  go:test | cargo:test | cargo:t | cargo:nextest) ;;
  *) exec "$program" "$@" ;;
esac
[ "$CREWBOOK_REPORT" = "${here%/*}" ] || exec "$program" "$@"
unset CREWBOOK_REPORT

if [ "$command" = nextest ]; then
  if is_read_by_crewbook; then echo "::crewbook cargo"; fi
  case " $* " in
    *fail-fast* | *" --max-fail"* | *" --ff "* | *" --nff "*) ;;
    " nextest run "*) shift 2 && set -- nextest run --no-fail-fast "$@" ;;
  esac
  exec cargo "$@"
fi

if [ "$program" = go ]; then
  is_read_by_crewbook || exec go "$@"
  case " $* " in
    *" -v "* | *" -v=true "* | *" -bench"* | *" -list"*) echo "::crewbook go verbose" ;;
    *) echo "::crewbook go" ;;
  esac
  only=
  read -r only <"$here/only"
  # The flags go right after `test`, or after the -C that has to come first.
  state=before
  for word; do
    shift
    case $state:$word in
      before:test) state=due ;;
      due:-C) state=folder ;;
      due:-C=* | folder:*) state=due ;;
      due:*) state=added && set -- "$@" -json ${only:+"-run=$only"} ;;
    esac
    set -- "$@" "$word"
  done
  [ $state = added ] || set -- "$@" -json ${only:+"-run=$only"}
  exec go "$@"
fi

is_read='' quiet='' format='' keep_going=--no-fail-fast
if is_read_by_crewbook; then is_read=1 format=--message-format=json-render-diagnostics; fi
case " $* " in *" --message-format"*) format= ;; esac
case " $* " in *" --no-fail-fast "*) keep_going= ;; esac
for word; do
  shift
  case $word in
    # Quiet, Cargo names no test that passes.
    -q | --quiet) [ -n "$is_read" ] && quiet=" quiet" && continue ;;
    "$command") set -- "$@" "$word" ${keep_going:+"$keep_going"} ${format:+"$format"} && keep_going='' format='' && continue ;;
  esac
  set -- "$@" "$word"
done
[ -z "$is_read" ] || echo "::crewbook cargo$quiet"
exec cargo "$@"
