#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# A restart after a job was killed with its daemons. Locks prove the death; without them only
# `timeout` does.

load ../../support/helpers
load ../../support/clients
load ../../support/faults
load ../../support/locks
load ../../support/scheduler

WRITE="interleave 1 0 1M 1"

# held_job STEP...: batch job 1 takes these steps, and stays. Its daemons drain nothing unasked.
held_job() {
    start_nodes "$FAULTY" SLURM_JOB_ID=1
    SPILLWAY_FLUSH=onclose within SLURM_JOB_ID=1 start_job "create $FILE" "$@" "hold doom"
    reach doom
}

killed_owing() {
    held_job "$WRITE"
    await owes
    end_job SLURM_JOB_ID=1
}

owes() {
    { spillway status --json "$FILE" || :; } | jq -e '.pending_bytes == 2097152' >/dev/null
}

same_nodes() {
    killed_owing
    SLURM_JOB_ID=2 run -0 steps "inspect $FILE" "get 1 0 2M" close
    assert_says "never closed"
    assert_aborted 1:2M
}

@test "a restart that only reads drains what each of its nodes owes" {
    NODES=2 both_ways same_nodes
}

other_nodes() {
    killed_owing
    verdict_is pending
    run -0 impatient elsewhere steps "! inspect $FILE"
    assert_says "$HOSTNAME (node 0) $(if_locks "is dead" "has been silent")" "spillway recover $FILE"
    run -1 impatient elsewhere spillway wait "$FILE"
    run -3 elsewhere spillway status --json "$FILE"
    jq -e ".nodes[0].dead == $(if_locks true false)" <<<"$output"
    spillway recover "$FILE"
    elsewhere steps "inspect $FILE" "get 1 0 2M" close
    assert_aborted 1:2M
}

@test "a restart elsewhere names the dead node that owes data, and the command that mends it" {
    both_ways other_nodes
}

nothing_owed() {
    held_job "$WRITE" sync
    end_job SLURM_JOB_ID=1
    if [[ ! $LOCKS ]]; then
        run -0 impatient elsewhere steps "! open $FILE"
        assert_says "has been silent"
        each_node spillway recover
    fi
    await verdict_is aborted
    run -0 elsewhere steps "open $FILE" "get 1 0 2M" "interleave 2 2M 1M 1" close
    assert_says "never closed"
    verdict_is complete
    each_node spillway wait
    assert_holds "$FILE" 1:2M 2:2M
}

@test "after a sync nothing is owed, so with locks a restart elsewhere goes on" {
    both_ways nothing_owed
    NODES=2 both_ways nothing_owed
}

only_stopped() {
    held_job "$WRITE" sync
    signal_job STOP SLURM_JOB_ID=1
    verdict_is pending
    SPILLWAY_TIMEOUT=1s run -0 elsewhere steps "! inspect $FILE"
    assert_says "has been silent"
}

@test "a node that is only stopped is not taken for dead" { both_ways only_stopped; }

ranks_alive() {
    start_nodes "$FAULTY"
    start_job "create $FILE" "$WRITE" sync "hold synced" "interleave 2 0 1M 1" close
    reach synced
    kill_nodes
    verdict_is pending
    release synced
    finish_job
    assert_whole 2:2M
}

@test "nor is one whose ranks outlive their daemon" { both_ways ranks_alive; }

# The daemon is stopped before the last write, so its page still says that nothing is owed.
late_logs() {
    start_nodes "$FAULTY" SLURM_JOB_ID=1
    within SLURM_JOB_ID=1 start_job "create $FILE" "interleave 1 0 4K 1" sync "hold synced" \
        "interleave 3 0 1K 1" "hold doom"
    reach synced
    kill -STOP "$DAEMON"
    release synced
    reach doom
    end_job SLURM_JOB_ID=1
    impatient elsewhere steps "create $FILE" "interleave 2 0 4K 1" close
    run -1 spillway recover "$FILE"
    file_is '.state == "held" and .pending_bytes == 2048'
    assert_holds "$FILE" 2:8K
}

@test "logs that turn up after a restart has gone on are held" { both_ways late_logs; }

# terminated RULE VERDICT
terminated() {
    held_job "interleave 2 0 1M 1" sync "$WRITE"
    more_rules "$1 write $FILE"
    signal_job TERM SLURM_JOB_ID=1
    await was_hit
    if [[ $2 == aborted ]]; then await is_gone "$DAEMON"; fi
    end_job SLURM_JOB_ID=1
    more_rules
    verdict_is "$2"
    spillway recover "$FILE"
    assert_aborted 1:2M
}

@test "after SIGTERM a daemon that is let drain leaves nothing owed" {
    both_ways terminated note aborted
}

@test "and one that is not has first said that it owes data" { both_ways terminated stall pending; }
