# Shared by the tests of the spillway command.
# shellcheck shell=bash

# A name with a quote, a backslash, a newline, an escape sequence, bad UTF-8 and good UTF-8.
export ODD_NAME=$'a "b"\\c\n\e[31m\xff é'
export ODD_SHOWN='a "b"\c\x0a\x1b[31m\xff é'

job() { echo "$BUILD/tests/bench/$MPI/job"; }

# write_job FILE [KEY=VALUE...]: two ranks stage 2 MiB, unless the arguments say otherwise.
write_job() { staged 2 "$(job)" write "$1" size=2097152 "${@:2}" >/dev/null; }
check_job() { "$(job)" check "$1" ranks=2 size=2097152 "${@:2}"; }

# leave_pending FILE: a finished job whose data waits in a paused daemon.
leave_pending() {
    spillway pause
    SPILLWAY_CLOSE=detach write_job "$@"
    status_is '.totals.pending_bytes >= 2097152'
}

# leave_held FILE: the same, after a crash during which another program rewrote the file.
leave_held() {
    leave_pending "$1"
    kill_daemons "$WORK"
    echo newer >"$1"
    touch -d '1 hour' "$1"
    spillway wait 2>/dev/null || :
    status_is '.files[-1].state == "held"'
}
