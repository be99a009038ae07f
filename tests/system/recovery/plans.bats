#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# Deferred renames and deletions after their job, their daemons or a spool has gone.

load ../../support/helpers
load ../../support/clients
load ../../support/faults
load ../../support/defer

setup() { defer_setup; }

lose_node_1() {
    kill_tree "${DAEMONS[1]}"
    rm -r "$SPILLWAY_SPOOL/1"
}

later_job() { RANKS=1 elsewhere steps "$@"; }

has_seen() { grep -qx "$1" seen; }

# defer_checkpoint SEED NAME: with paused daemons, by a job that is then killed.
defer_checkpoint() {
    each_node spillway pause
    start_job "create $2" "interleave $1 0 1M 2" close "@0 rename $2 final" "hold $1"
    reach "$1"
    kill_tree "$JOB"
    [[ -e $2 ]]
}

@test "plans: a watcher finds only whole checkpoints, through kills and the loss of a spool" {
    local watcher
    background "$BUILD/tests/clients/watch_whole" final 4M 7 >seen
    watcher=$!
    await has_seen 2
    start_nodes SPILLWAY_BANDWIDTH=16M

    defer_checkpoint 3 new
    each_node spillway resume
    await has_seen 3

    # The daemons die before their drain, and then one dies in the middle of it.
    defer_checkpoint 4 new
    kill_nodes
    start_nodes "$FAULTY"
    await has_seen 4
    defer_checkpoint 5 new
    rules "tear write $WORK/new 1 1"
    each_node spillway resume
    await was_hit
    kill_nodes
    assert_holds final 4:4M
    start_nodes
    await has_seen 5

    defer_checkpoint 6 new
    lose_node_1
    on_node 0 spillway resume
    on_node 0 spillway wait
    run -1 elsewhere spillway wait final
    assert_holds final 5:4M

    run -0 steps "create new" "resize 0" "interleave 7 0 1M 2" close "@0 rename new final"
    assert_says "the rename of new to final was deferred, and is not done"
    wait "$watcher"
    [[ $(<seen) == $'2\n3\n4\n5\n7' ]]
    assert_no_ledger
}

@test "plans: a later job elsewhere cannot tell, whichever name it opens or deletes" {
    local list step
    start_paused_nodes
    ln -s final link
    for list in "inspect link,get 3 0 4M,close" "! inspect old" "! delete new" \
        "create new,size 0,close,delete new"; do
        write_older_checkpoints
        leave_plan
        IFS=, read -ra step <<<"$list"
        run -0 later_job "${step[@]}"
        [[ $output != *spillway* ]]
        assert_as_planned
    done
}

@test "plans: a job that comes back to its dead nodes drains them first" {
    start_paused_nodes
    leave_plan
    kill_nodes
    run -0 steps "inspect final" "get-all 3 0 4M" close
    [[ -z $output ]]
    assert_as_planned
}

@test "plans: an open fails if its directory moves while the job drains its dead nodes" {
    start_paused_nodes
    (cd pfs && write_older_checkpoints && leave_plan)
    kill_nodes
    rules "stall send socket:*"
    PRELOAD=${FAULTY#*=} start_job "! inspect pfs/final"
    await was_hit
    mv pfs moved
    rules
    await is_gone "$JOB"
    finish_job
    grep -q NO_SUCH_FILE job.out
}

@test "plans: after a lost spool the new name is refused, the old one opens, and --force drops the plan" {
    start_paused_nodes
    leave_plan
    lose_node_1
    run -0 later_job "! inspect final" "inspect old" "get 1 0 4M" close "! delete old"
    assert_says "(node 1) is dead, and owes it data" "spillway recover --force final"
    on_node 0 spillway resume
    on_node 0 spillway wait
    run -0 elsewhere spillway recover --force final
    assert_says "is not done: new is incomplete"
    assert_as_before
    later_job "inspect final" "get 2 0 4M" close
    run -3 elsewhere spillway status new
    elsewhere spillway recover --force new
    assert_no_ledger
}

was_hit_or_has_finished() { was_hit || status_is '.files | all(.state == "done")'; }

# Every fourth step, and in `make soak-kill` each.
@test "plans: a daemon that dies at any step of a plan is followed by one that finishes it" {
    local step stride=$((${SOAK_KILLS:-0} ? 1 : 4))
    export NODES=1
    rules
    start_nodes "$FAULTY"
    for ((step = stride > 1 ? 2 : 1; ; step += stride)); do
        write_older_checkpoints
        spillway pause
        leave_plan "@0 remove old" "@0 rename final old" "@0 rename new final"
        rules "tear rename,unlink $WORK/[.ofn]* $step $step"
        spillway resume
        await was_hit_or_has_finished
        if was_hit; then await is_gone "$DAEMON" && start_nodes "$FAULTY"; fi
        spillway wait
        assert_no_ledger
        assert_holds old 2:4M
        assert_holds final 3:4M
        was_hit || break
    done
    ((step > 7))
}

# drain_until_rename FAULT: one node drains a checkpoint, and its deferred rename meets the fault.
drain_until_rename() {
    export NODES=1
    start_paused_nodes "$FAULTY"
    leave_plan
    rules "$1 rename $WORK/*[wl]"
    spillway resume
}

@test "plans: spillway wait runs a plan that its daemon cannot" {
    drain_until_rename EIO
    await was_hit
    run -3 spillway status final
    assert_as_before
    elsewhere spillway wait .
    assert_as_planned
}

@test "plans: a checkpoint that is rewritten after its drain does not take the final name" {
    drain_until_rename kill
    await is_gone "$DAEMON"
    echo torn >new
    run -1 elsewhere spillway wait final
    assert_says "something else has written new since"
    elsewhere spillway recover --force final
    assert_as_before
    assert_no_ledger
}

@test "plans: nor does it when its own daemon returns" {
    drain_until_rename kill
    await is_gone "$DAEMON"
    echo torn >new
    start_nodes
    run -1 spillway wait final
    assert_says "something else has written new since"
    assert_as_before
}

@test "plans: nor when it is rewritten between two tries of the rename" {
    drain_until_rename EIO
    await was_hit
    rewrite_is_newest() { echo torn >new && [[ new -nt $(echo .*.spillway) ]]; }
    await rewrite_is_newest
    await grep -q "something else has written new since" "$WORK/daemon.log"
    assert_as_before
}

@test "plans: a file that is written after its deletion stays, and the rest is done" {
    export NODES=1
    start_paused_nodes
    leave_plan "@0 remove old" "@0 rename new final"
    echo newer >old
    run -1 spillway wait final
    assert_says "the deletion of old was deferred, and is not done: old has been written since"
    assert_holds final 3:4M
    [[ $(<old) == newer ]]
}

@test "plans: nothing is deleted if the new checkpoint has gone, or the plan is damaged" {
    local harm
    export NODES=1
    start_paused_nodes
    for harm in "mv new moved" "flip_bit .*.spillway-plan 4200"; do
        leave_plan "@0 remove old" "@0 rename new final"
        eval "$harm"
        spillway resume
        spillway wait
        spillway pause
        run -0 later_job "inspect old" "get 1 0 4M" close
        assert_says "was deferred, and is not done"
        assert_holds final 2:4M
        assert_no_ledger
    done
}

@test "plans: in a copy of the directory the names stay as they were" {
    export NODES=1
    start_paused_nodes
    leave_plan
    mkdir copy
    cp -a .*.spillway* new old final copy
    run -0 later_job "inspect copy/final" "get 2 0 4M" close
    assert_says "was deferred, and is not done"
    (cd copy && assert_as_before && [[ -z $(find . -name '*-next' -o -name '*-plan') ]])
    spillway wait final
    assert_holds final 3:4M
}
