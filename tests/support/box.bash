# For tests that run in a box (see the script beside this file). Load helpers first.
#
# A file that is /data/NAME in the box is $DATA/NAME outside. Pids that the box reports mean
# something only inside it.
# shellcheck shell=bash

BOX_TOOL=$ROOT/tests/support/box
export SERVICE_SPOOL=/var/tmp/spillway-service ALICE=61001 BOB=61002

need_root() { ((EUID == 0)) || skip "needs root"; }

# Prints an archive of the tree as it is, which need not be committed, nor have a history.
source_tree() {
    tar -C "$ROOT" -c Makefile README.md common config daemon docs interpose scripts systemd tests
}

# Builds the package for one file's tests, and sets DEB.
build_package() {
    if ! git -C "$ROOT" log -1 &>/dev/null; then
        export DEBFULLNAME='Spillway tests' DEBEMAIL=tests@spillway.example
    fi
    MAKEFLAGS='' make -s -C "$ROOT" deb "BUILD=${BUILD#"$ROOT"/}" "DEB_DIR=$BATS_FILE_TMPDIR"
    DEB=$(echo "$BATS_FILE_TMPDIR"/*.deb)
    export DEB
}

# boot [systemd]: starts the test's box, with the package and the tests' programs in /data/kit.
boot() {
    BOX=$WORK/box DATA=$WORK/box/data
    "$BOX_TOOL" up "$BOX" "$@"
    install -d "$DATA/kit"
    install "$(MPI=mpich program copy_in)" "$BUILD/tests/"{tools/knock,preloads/yield.so} "$DATA/kit/"
    install -m 644 "$DEB" "$DATA/kit/spillway.deb"
}

power_off() { "$BOX_TOOL" down "$BOX"; }

box_teardown() {
    if [[ ${BOX-} ]]; then
        if [[ -z ${BATS_TEST_COMPLETED-} ]]; then
            tail -v -n 12 "$BOX/console" "$DATA"/*.log "$DATA"/*/*.log 2>/dev/null || :
            inside journalctl --no-pager -q -n 25 2>/dev/null || :
        fi
        power_off
    fi
    common_teardown
}

inside() { "$BOX_TOOL" run "$BOX" UCX_TLS=self,sm "$@"; }

# as USER [VARIABLE=VALUE...] COMMAND...: in the box, in /data/USER.
as() {
    inside setpriv --reuid "$1" --regid "$1" --init-groups env -C "/data/$1" "HOME=/home/$1" "${@:2}"
}

# configure LINE...: the box's whole configuration file.
configure() { printf '%s\n' "$@" | inside sh -c 'cat >/etc/spillway/spillway.conf'; }

# make_input NAME MIB: random bytes in /data/NAME.in.
make_input() {
    head -c "$(($2 << 20))" /dev/urandom >"$DATA/$1.in"
    chmod 644 "$DATA/$1.in"
}

# job USER [--KEY=VALUE...] -- TARGET [GATE]: two ranks copy /data/USER.in to TARGET.
job() {
    local user=$1 options=()
    shift
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    as "$user" LD_PRELOAD=/data/kit/yield.so timeout 100 spillway run "${options[@]}" \
        "$(MPI=mpich mpi_variable MPIEXEC)" -n 2 /data/kit/copy_in "/data/$user.in" "${@:2}" </dev/null
}

# leave_pending USER TARGET: a job that has ended, with all its bytes in a paused daemon's spool.
leave_pending() {
    as "$1" /data/kit/knock /run/spillway socket
    as "$1" spillway pause
    job "$1" --close=detach -- "$2"
    sees "$1" ".totals.pending_bytes == $(stat -c %s "$DATA/$1.in")"
}

# status_of USER JQ-FILTER
status_of() {
    if [[ $1 == root ]]; then inside spillway status --json; else as "$1" spillway status --json; fi |
        jq -e -r "$2"
}

sees() { status_of "$@" >/dev/null; }

is_exact() { cmp -s "$DATA/$1.in" "$DATA/$1/${2:-out}"; }

send_signal() { inside kill "-$1" "${@:2}"; }

keeper_pid() { inside head -n 1 /run/spillway/socket.lock; }

# daemon_of USER: fails if there is none.
daemon_of() { inside pgrep -u "$1" -x spillwayd; }

has_no_daemon() { ! daemon_of "$1" >/dev/null; }

# has_new_daemon USER OLD-PID
has_new_daemon() {
    local pid
    pid=$(daemon_of "$1") && [[ $pid != "$2" ]]
}
