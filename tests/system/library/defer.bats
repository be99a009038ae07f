#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# rename = defer, within a job. The daemons are paused, so a plan stays until something waits for it.

load ../../support/helpers
load ../../support/clients
load ../../support/faults
load ../../support/defer

setup() { defer_setup; }

@test "defer: a rename and a deletion return at once, status shows them, and MPI_Finalize waits" {
    start_paused_nodes
    start_job "${CHECKPOINT[@]}" "@0 rename new final" barrier "@1 delete old" "hold deferred"
    reach deferred
    assert_as_before
    for name in new final old; do
        run -3 spillway status "$name"
        assert_says "the rename of new to final" "the deletion of old"
    done
    run -3 spillway status --json .
    jq -e '.files[0].deferred == [{call: "rename", name: "new", to: "final"},
        {call: "unlink", name: "old"}]' <<<"$output"
    await each_node status_is '.files[0].deferred == 2'
    on_node 1 spillway status | grep -q "/new: deferred renames and deletions: 2"
    release deferred
    finish_job
    assert_as_planned
    assert_reported deferred 2
    assert_reported staged_bytes '4 * MIB'
}

# bats test_tags=each-mpi
@test "defer: no call of another rank can tell" {
    start_paused_nodes
    mkdir native staged
    (cd native && native 2 "$(program after_rename)" >../expected)
    (cd staged && staged 2 "$(program after_rename)" -d >../found)
    diff expected found
    (($(wc -l <found) == $(grep -c '^    X(' "$ROOT/tests/programs/mpi/after_rename.c")))
    assert_no_ledger
}

@test "defer: a name can be freed and filled again, and a missing one fails at once" {
    export NODES=1
    start_paused_nodes
    start_job "${CHECKPOINT[@]}" "@0 ! remove missing" "@0 remove old" "@0 ! remove old" \
        "@0 rename final old" "@0 rename new final" "hold deferred"
    reach deferred
    assert_as_before
    release deferred
    finish_job
    assert_holds old 2:4M
    assert_holds final 3:4M
    assert_reported deferred 3
    assert_no_ledger
}

@test "defer: what cannot be queued waits for the drain, and is then done" {
    export NODES=1
    start_paused_nodes
    mkdir elsewhere
    ln final second-name
    start_job "create a" "interleave 4 0 1M 2" close "@0 rename a elsewhere/a" \
        "create b" "interleave 5 0 1M 2" close "@0 rename b final" \
        "inspect second-name" swap "create c" "interleave 6 0 1M 2" close "@0 remove second-name" \
        swap close "@0 create d self" "@0 put 7 0 4K" "@0 close" "@0 remove old" "hold removed"
    reach removed
    assert_holds d 7:4K
    [[ ! -e old && ! -e second-name ]]
    release removed
    finish_job
    assert_holds elsewhere/a 4:4M
    assert_holds final 5:4M
    assert_reported deferred 0
    assert_staged $((12 * MIB))
}

@test "defer: a plan holds 64 operations, and the next waits" {
    export NODES=1 RANKS=1
    local i job=()
    start_paused_nodes
    for i in {1..65}; do touch "f$i" && job+=("remove f$i"); done
    steps "create new" "put 3 0 4K" close "${job[@]}"
    [[ -z $(find . -name 'f[0-9]*') ]]
    assert_reported deferred 64
    assert_no_ledger
}

@test "defer: a failed drain keeps the last checkpoint, fails the job, and recover finishes the plan" {
    start_paused_nodes "$FAULTY"
    rules "EPERM write $WORK/new"
    touch other
    mkdir elsewhere
    run ! steps "${CHECKPOINT[@]}" "${PLAN[@]}" barrier "@1 ! fread final 2 4M" "@1 fread old 1 4M" \
        "@1 ! exchange other old" "@1 ! rename other elsewhere/other" barrier "@0 mark reached"
    [[ -e reached && $status != 124 ]]
    assert_says "the rename of new to final (and 1 more) was deferred, and cannot be done yet"
    assert_as_before
    rules
    each_node spillway recover final
    assert_as_planned
}

@test "defer: a plan never replaces newer data, and the job hears that it was dropped" {
    local failed=0
    start_paused_nodes
    start_job "${CHECKPOINT[@]}" "${PLAN[1]}" "${PLAN[0]}" "hold deferred"
    reach deferred
    echo newer >final
    each_node spillway resume
    each_node spillway wait
    run -1 spillway wait final
    release deferred
    finish_job || failed=$?
    ((failed != 0 && failed != 124))
    grep -q "is not done: something else has written final since" job.out
    [[ $(<final) == newer ]]
    assert_holds new 3:4M
    assert_holds old 1:4M
    assert_no_ledger
}
