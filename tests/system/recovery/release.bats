#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# An upgrade from the first release, which is built from the project's own history.

load ../../support/helpers
load ../../support/clients

RELEASE=5ca1f0d
OLD=$BUILD/release-$RELEASE/build

# The release stays in the build folder, so only the first run compiles it.
setup_file() {
    git -C "$ROOT" cat-file -e "$RELEASE^{commit}" 2>/dev/null ||
        skip "there is no history that holds release $RELEASE"
    mkdir -p "$OLD"
    git -C "$ROOT" archive "$RELEASE" Makefile common daemon interpose scripts/find-mpi |
        tar -x -C "$OLD/.."
    make -s -C "$OLD/.." -j "$("$ROOT/scripts/cores")" BUILD=build CFLAGS=-O0 WERROR= \
        programs "build/lib/spillway/${TEST_MPI:-mpich}.so"
    ln -sfn "$BUILD/tests" "$OLD/tests"
}

# old COMMAND... and new COMMAND...: with that version's library, daemon and command.
old() { BUILD=$OLD PATH=$OLD/bin:$PATH "$@"; }
new() { "$@"; }

# assert_daemon old|new: the one that answers for this spool.
assert_daemon() {
    local pid
    pid=$({ "$1" spillway status --json || :; } | jq .daemon.pid)
    [[ /proc/$pid/exe -ef $("$1" printenv BUILD)/bin/spillwayd ]]
}

# start_job_with old|new STEP...: also proves which back end the ranks have loaded.
start_job_with() {
    local pid loaded=0
    "$1" start_job "$2" "hold opened" "${@:3}"
    reach opened
    for pid in $(pgrep -x steps); do
        if [[ /proc/$pid/cwd -ef $WORK ]]; then
            grep -qF "$("$1" printenv BUILD)/lib/spillway/$MPI.so" "/proc/$pid/maps"
            loaded=$((loaded + 1))
        fi
    done
    ((loaded == 4))
    release opened
}

# on_one_and_two_nodes COMMAND...: each time in a folder of its own.
on_one_and_two_nodes() {
    local top=$WORK
    for NODES in 1 2; do
        WORK=$top/$NODES
        mkdir "$WORK" && cd "$WORK" || return
        export NODES MARKS=$WORK SPILLWAY_SPOOL=$WORK/spool SPILLWAY_REPORT=$WORK/report
        export REPORT=$SPILLWAY_REPORT
        "$@"
    done
    WORK=$top
}

teardown() {
    WORK=$(realpath "$BATS_TEST_TMPDIR")
    common_teardown
}

# Large blocks, then small ones that nodes exchange, then an overwrite on the same node.
WRITES=("interleave 1 0 1M 1" "interleave 2 4M 4K 256" "interleave 3 0 1M 1")
RESULT=(3:4M 2:4M)

pending_is() { (($(old total_of_nodes pending_bytes) >= $1)); }

# leave_logs detached|killed: the release's job and daemons are gone, and nothing has drained.
leave_logs() {
    old start_paused_nodes
    each_node assert_daemon old
    SPILLWAY_CLOSE=detach start_job_with old "create out" "${WRITES[@]:0:2}" "hold written" close
    reach written
    if [[ $1 == killed ]]; then
        kill_tree "$JOB"
    else
        release written
        finish_job
        assert_reported staged_bytes '8 * MIB'
    fi
    await pending_is $((8 * MIB))
    kill_daemons "$WORK"
    [[ -e .out.spillway && $(stat -c %b out) -lt 64 ]]
}

has_drained() { (($(total_of_nodes pending_bytes) == 0 && $(total_of_nodes drained_bytes) == $1)); }

drain_after() {
    leave_logs "$1"
    run -3 spillway status out
    start_nodes
    each_node assert_daemon new
    await has_drained $((8 * MIB))
    assert_holds out 1:4M 2:4M
    [[ $1 == killed ]] || spillway wait out
    steps "open out" "get-all 2 4M 4M" "interleave 3 0 1M 1" close
    assert_holds out 3:4M 2:4M
    assert_no_ledger
}

@test "release: what a detached job left with paused daemons drains under this version" {
    on_one_and_two_nodes drain_after detached
}

@test "release: so does what a killed job left" {
    on_one_and_two_nodes drain_after killed
}

@test "release: with no daemon running, this version's next job finds the logs and reads the data" {
    SLURM_JOB_ID=1 leave_logs detached
    SLURM_JOB_ID=2 steps "inspect out" "get-all 1 0 4M" "get-all 2 4M 4M" close
    assert_holds out 1:4M 2:4M
    assert_no_ledger
}

# mix LIBRARY DAEMON
mix() {
    "$2" start_nodes
    start_job_with "$1" "create out" "${WRITES[@]}" "get-all 2 4M 4M" sync close
    finish_job
    assert_holds out "${RESULT[@]}"
    assert_reported staged_bytes '12 * MIB'
    each_node assert_daemon "$2"
    (($("$2" total_of_nodes drained_bytes) == 12 * MIB))
    assert_no_ledger
}

@test "release: its library writes exact files beside this version's daemon" {
    on_one_and_two_nodes mix old new
}

@test "release: this version's library writes exact files beside its daemon" {
    on_one_and_two_nodes mix new old
}

@test "release: beside its daemon, even on one node of two, a rename waits and is not lost" {
    export NODES=2
    on_node 0 start_daemon
    old on_node 1 start_daemon
    SPILLWAY_OVERLAP=enable steps "create new" "${WRITES[0]}" close "@0 rename new final"
    assert_holds final 1:4M
    assert_reported staged_bytes '4 * MIB'
    assert_reported deferred 0
    assert_no_ledger
}

upgrade_under_a_job() {
    old start_paused_nodes
    start_job_with old "create out" "${WRITES[@]:0:2}" "hold written" "${WRITES[2]}" close
    reach written
    kill_daemons "$WORK"
    start_nodes
    release written
    finish_job
    assert_holds out "${RESULT[@]}"
    assert_reported staged_bytes '12 * MIB'
    each_node assert_daemon new
    (($(total_of_nodes drained_bytes) == 12 * MIB))
    assert_no_ledger
}

@test "release: its running job goes on when this version's daemon replaces its own" {
    on_one_and_two_nodes upgrade_under_a_job
}

@test "release: its pending data is seen, although this version has left the file aborted" {
    SPILLWAY_SPOOL=$WORK/first start_job "create out" "interleave 1 0 1M 1" "hold doom"
    reach doom
    kill_tree "$JOB"
    SPILLWAY_SPOOL=$WORK/first run -1 spillway wait out
    old start_paused_nodes
    SPILLWAY_CLOSE=detach old steps "open out" "interleave 2 0 1M 1" close
    pending_is $((4 * MIB))
    run -3 spillway status out
    SPILLWAY_SPOOL=$WORK/first steps "inspect out" "get 2 0 4M" close
}
