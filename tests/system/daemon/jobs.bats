#!/usr/bin/env bats
# Several jobs of one user on a node, with no service: each has a daemon of its own.

load ../../support/helpers
load ../../support/clients
load ../../support/faults
load ../../support/scheduler

# hold_job NAME 'VARIABLE=VALUE...' STEP...: runs them as far as "hold NAME", draining nothing.
hold_job() {
    SPILLWAY_FLUSH=onclose RANKS=2 within "$2" start_job "${@:3}"
    reach "$1"
}

# leave_logs ID...: these jobs run at once, and are killed with 2 MiB pending in pfs/ID.
leave_logs() {
    local id
    for id; do hold_job "$id" "SLURM_JOB_ID=$id" "create pfs/$id" "interleave $id 0 1M 1" "hold $id"; done
    kill_daemons "$WORK"
    for id; do
        signal_job KILL "SLURM_JOB_ID=$id"
        [[ $(stat -c %b "pfs/$id") -lt 64 ]]
    done
}

holds() { assert_holds "$@" &>/dev/null; }

folders() { find "$SPILLWAY_SPOOL" -mindepth 1 -maxdepth 1 | wc -l; }

# The second has two nodes, so a rank's read of the other's bytes needs that node's daemon.
outlives() {
    rm -rf pfs/* first* second* read "$REPORT"
    SPILLWAY_SPOOL=$SPILLWAY_SPOOL/1 hold_job first "$1" "create pfs/first.$RANDOM" "hold first"
    NODES=2 SPILLWAY_TIMEOUT=5s hold_job second "$2" "create pfs/second" "interleave 2 0 4M 1" \
        "hold second" "@0 get 2 4M 4M" "@0 mark read" "await read" close
    signal_job KILL "$1"
    release second
    finish_job
    assert_holds pfs/second 2:8M
    assert_reported staged_bytes '8 * MIB'
    signal_job KILL "$2"
}

@test "a job goes on when another is killed with its daemon, under each scheduler" {
    outlives SLURM_JOB_ID=1 SLURM_JOB_ID=2
    outlives PBS_JOBID=1.head PBS_JOBID=2.head
    outlives 'LSB_JOBID=1 LSB_JOBINDEX=1' 'LSB_JOBID=1 LSB_JOBINDEX=2'
    outlives 'SLURM_JOB_ID=3 FLUX_JOB_ID=a' 'SLURM_JOB_ID=3 FLUX_JOB_ID=b'
}

@test "so does a step when another step ends, and a program outside any job" {
    outlives 'SLURM_JOB_ID=1 SLURM_STEP_ID=0' 'SLURM_JOB_ID=1 SLURM_STEP_ID=1'
    outlives SLURM_JOB_ID=2 OUTSIDE=yes
}

@test "the ranks of a job are one node, and its steps use a daemon that its script has started" {
    SLURM_JOB_ID=1 spillway pause
    RANKS=8 SLURM_JOB_ID=1 SLURM_STEP_ID=0 steps "create $FILE" "interleave 1 0 64K 1" close
    RANKS=8 SLURM_JOB_ID=2 steps "create $FILE" "interleave 2 0 64K 1" close
    jq -se 'map(select(.path)) | length == 2 and all(.nodes == 1)' "$REPORT"
    status_is '[.daemons[] | [.paused, .totals.staged_bytes]] == [[true, 524288], [false, 524288]]'
    SLURM_JOB_ID=2 status_is ".daemon.spool == \"$(folder)+2\""
    assert_whole 2:512K
}

@test "a job uses a daemon that was started outside any job, and none from another job" {
    start_daemon
    SLURM_JOB_ID=1 job create "$FILE" write 1 0 1M close
    status_is "[.daemons[] | [.pid, .totals.staged_bytes]] == [[$DAEMON, $MIB]]"
    kill_tree "$DAEMON"
    start_daemon SLURM_JOB_ID=2
    SLURM_JOB_ID=3 job create "$FILE" write 2 0 2M close
    SLURM_JOB_ID=2 job create "$FILE" write 3 0 1M close
    status_is "[.daemons[] | [.pid == $DAEMON, .totals.staged_bytes]] == [[true, $MIB], [false, 2 * $MIB]]"
    assert_whole 3:1M 2:1M
}

@test "commands find the logs of killed jobs, from outside and from inside another job" {
    leave_logs 1 2 3
    run -4 --separate-stderr spillway status --json
    jq -e '.silent | length == 3 and all(.logs)' <<<"$output"
    rm -r "$(folder)" "$(folder)+1"
    spillway wait --job=2
    assert_holds pfs/2 2:2M
    leave_logs 4 5
    SLURM_JOB_ID=6 SLURM_STEP_ID=0 spillway recover
    await holds pfs/3 3:2M
    await holds pfs/4 4:2M
    await holds pfs/5 5:2M
}

@test "held logs of a killed job can be discarded" {
    leave_logs 1 2
    rm pfs/2 && echo newer >pfs/2
    run -1 spillway wait
    SLURM_JOB_ID=3 spillway discard pfs/2
    spillway wait
    [[ $(<pfs/2) == newer ]]
    assert_holds pfs/1 1:2M
}

@test "the next job drains what all killed jobs have left, and one that only reads finds its file" {
    leave_logs 1 2
    SLURM_JOB_ID=3 job create "$FILE" write 3 0 1K close
    await holds pfs/1 1:2M
    await holds pfs/2 2:2M
    signal_job KILL SLURM_JOB_ID=3
    leave_logs 4 5
    SLURM_JOB_ID=6 SPILLWAY_TIMEOUT=5s steps "inspect pfs/5" "get-all 5 0 2M" close
}

@test "killed jobs leave no more folders than ran at once, and no spare segments" {
    local id
    for id in 1 3 5; do
        SLURM_JOB_ID=$id job create "$FILE" write 1 0 1M close
        SLURM_JOB_ID=$((id + 1)) job create "$FILE" write 1 0 1M close
        kill_daemons "$WORK"
    done
    (($(folders) == 3))
    [[ $(ls "$(folder)+2/free") ]]
    SLURM_JOB_ID=7 job create "$FILE" write 1 0 1M close
    [[ -z $(ls "$(folder)+2/free") ]]
}

@test "the daemon of a step leaves with the step, even if nobody kills it" {
    hold_job open 'SLURM_JOB_ID=1 SLURM_STEP_ID=0' "create $FILE" "interleave 1 0 1M 1" close "hold open"
    daemon_answers
    release open
    finish_job
    AWAIT_SECONDS=20 await flock -n "$(folder)+1/keeper.lock" true
    assert_whole 1:2M
}

@test "two jobs that write one file stay in order" {
    hold_job opened SLURM_JOB_ID=1 "create $FILE" "hold opened" "await second" "interleave 1 0 1M 1" \
        barrier "@0 mark old" "await new" "get-all 2 0 1M" "@0 put 3 0 512K" close
    release opened
    RANKS=1 SLURM_JOB_ID=2 steps "open $FILE" "mark second" "await old" "put 2 0 1M" "get 1 1M 1M" \
        "mark new" close
    finish_job
    assert_reported staged_bytes '2 * MIB + MIB / 2'
    assert_whole 3:512K 2:512K 1:1M
}

@test "a reader sees the pending bytes of a job that began after its open" {
    touch "$FILE"
    hold_job opened SLURM_JOB_ID=1 "inspect $FILE" "hold opened" "size 1M" "get 2 0 1M" barrier \
        "@0 mark read" close
    SPILLWAY_FLUSH=onclose RANKS=1 SLURM_JOB_ID=2 steps "open $FILE" "put 2 0 1M" "mark opened.go" \
        "await read" close
    finish_job
    assert_reported staged_bytes MIB
}

@test "after SIGTERM a job's daemon drains, and stays for the job's last checkpoint" {
    local keeper child
    hold_job warned SLURM_JOB_ID=1 "create $FILE" "interleave 1 0 1M 1" "hold warned" \
        "interleave 2 2M 1M 1" "hold last"
    read -r keeper <"$(folder)+1/keeper.lock"
    read -r child <"$(folder)+1/daemon.lock"
    kill -TERM "$keeper" "$child"
    await holds "$FILE" 1:2M
    kill -TERM "$keeper"
    release warned
    reach last
    status_is ".daemon.pid == $child and .totals.pending_bytes == 2 * $MIB"
    kill_tree "$JOB"
    await is_gone "$keeper"
    assert_holds "$FILE" 1:2M 2:2M
}
