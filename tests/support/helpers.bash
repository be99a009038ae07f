# Shared by the bats tests. Each test has a folder, spools and daemons of its own.
#
#   WORK     the test's folder, and its working directory
#   MPI      the ABI that jobs use: mpich, unless TEST_MPI or the test says otherwise
#   REPORT   where the library appends one JSON line for each closed file
# shellcheck shell=bash

bats_require_minimum_version 1.5.0

ROOT=$(realpath "${BASH_SOURCE[0]%/*}/../..")
BUILD=$(cd "$ROOT" && realpath "${BUILD:-build}")
export ROOT BUILD
export PATH=$BUILD/bin:$PATH
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export UCX_TLS=self,sm

common_setup() {
    unset "${!SPILLWAY_@}" SLURM_JOB_ID SLURM_STEP_ID PBS_JOBID LSB_JOBID FLUX_JOB_ID
    WORK=$(realpath "$BATS_TEST_TMPDIR")
    MPI=${TEST_MPI:-mpich}
    REPORT=$WORK/report.jsonl
    export SPILLWAY_CONFIG=/dev/null SPILLWAY_SPOOL=$WORK/spool SPILLWAY_SOCKET=$WORK/no-service
    export SPILLWAY_REPORT=$REPORT SPILLWAY_RESERVE=0 SPILLWAY_ABORT_ON_BUG=1
    STARTED=()
    cd "$WORK" || return
}

# Ends what the test started: its background processes, and whoever holds a lock in its spools.
common_teardown() {
    local pid
    for pid in "${STARTED[@]}"; do kill_tree "$pid"; done
    kill_daemons "$WORK"
    if [[ -z ${BATS_TEST_COMPLETED-} ]]; then
        find "$WORK" -xdev -name 'daemon*.log' -size +0 -exec tail -v -n 30 {} + || :
    fi
    cd / && rm -rf --one-file-system "${WORK:?}"/*
}

setup() { common_setup; }
teardown() { common_teardown; }

# await COMMAND...: until it succeeds, for at most AWAIT_SECONDS.
await() {
    local deadline=$((SECONDS + ${AWAIT_SECONDS:-60}))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "gave up waiting for: $*" >&2
            return 1
        fi
        sleep 0.02
    done
}

# The first thread can be a zombie while others still hold the process's locks.
is_gone() { ! grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$1"/task/*/status; }

# background COMMAND...: sets $! and has the process ended at teardown.
background() {
    "$@" 3>&- &
    STARTED+=($!)
}

# kill_tree PID: SIGKILL for a process and all its descendants.
kill_tree() {
    local child
    kill -STOP "$1" 2>/dev/null || return 0
    for child in $(pgrep -P "$1"); do kill_tree "$child"; done
    kill -KILL "$1" 2>/dev/null || :
    await is_gone "$1"
}

# kill_daemons DIRECTORY: SIGKILL for the keepers, then the daemons, of the spools below it.
# Each has written its pid into the lock that it holds.
kill_daemons() {
    local name lock pid
    for name in keeper.lock daemon.lock; do
        while read -r lock; do
            read -r pid <"$lock" || :
            if [[ $pid ]] && ! flock -n -s "$lock" true; then kill_tree "$pid"; fi
        done < <(find "$1" -xdev -name "$name" -type f)
    done
}

daemon_answers() { [[ $(spillway status --json 2>/dev/null | jq '.daemon.pid // 0') -gt 0 ]]; }

# start_daemon [VARIABLE=VALUE...]: a foreground daemon for SPILLWAY_SPOOL. Sets DAEMON.
start_daemon() {
    background env "$@" spillwayd 2>>"$WORK/daemon.log"
    export DAEMON=$!
    await daemon_answers
}

# status_is JQ-CONDITION
status_is() { { spillway status --json || :; } | jq -e "$1" >/dev/null; }

# mpi_variable NAME: what the build found for this MPI, such as MPIEXEC or MPICC.
mpi_variable() { sed -n "s/^$1_$MPI := //p" "$BUILD/mpi.mk"; }

need_mpi() { [[ $(mpi_variable MPIEXEC) ]] || skip "$MPI is not installed"; }

# program NAME: the path of tests/programs/mpi/NAME.c as built for this MPI.
program() { echo "$BUILD/tests/$MPI/$1"; }

# native RANKS COMMAND...: an MPI job without Spillway. Open MPI fails to start if another job
# removes their common folder just then, so each has its own.
native() {
    OMPI_MCA_orte_top_session_dir=${TMPDIR:-/tmp}/ompi.$SRANDOM \
        timeout -k 5 "${JOB_SECONDS:-120}" "$(mpi_variable MPIEXEC)" -n "$1" \
        env "LD_PRELOAD=${PRELOAD-} $BUILD/tests/preloads/yield.so" "${@:2}" </dev/null
}

# staged RANKS COMMAND...: the same with it. With NODES=n the ranks spread over the spools
# $SPILLWAY_SPOOL/0 to n-1, as PLACEMENT says: block (the default) or turn. With MOUNTS=PREFIX,
# node k works in the directory PREFIXk, so that relative names go through its own mount.
staged() {
    PRELOAD="${PRELOAD_FIRST-} $BUILD/lib/libspillway.so ${PRELOAD-}" \
        native "$1" "$ROOT/tests/support/as-node" "${NODES:-1}" "${PLACEMENT:-block}" "${MOUNTS-}" "${@:2}"
}

# on_node K COMMAND...: runs a command or function against node K's spool.
on_node() { SPILLWAY_SPOOL=$SPILLWAY_SPOOL/$1 "${@:2}"; }

# reported FIELD: the sum of a field over the report, such as staged_bytes or direct.atomic.
reported() { jq -s "map(.$1 // 0) | add // 0" "$REPORT"; }

assert_staged() {
    local bytes
    bytes=$(reported staged_bytes)
    ((bytes >= ${1:-1})) || {
        echo "only $bytes bytes were staged, not ${1:-1}" >&2
        return 1
    }
}

assert_no_ledger() {
    local left
    left=$(find -H "${1:-$WORK}" -name '.*.spillway*')
    [[ -z $left ]] || {
        echo "ledgers were left: $left" >&2
        return 1
    }
}
