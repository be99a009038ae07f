#!/usr/bin/env bats
# The service's record of each job, and the same as metrics.

load ../../support/helpers
load ../../support/clients

setup() {
    ((EUID == 0)) || skip "the service needs root"
    common_setup
    unset SPILLWAY_SPOOL SPILLWAY_REPORT
    export SPILLWAY_SOCKET=$WORK/socket RANKS=2
}

# start_service [VARIABLE=VALUE...]
start_service() {
    background env "SPILLWAY_SPOOL=$WORK/spool" "$@" spillwayd --service 2>>daemon.log
    SERVICE=$!
    await status_is '.daemon.service and .daemon.pid'
}

stop_service() {
    kill "$SERVICE"
    wait "$SERVICE"
}

# records_are JQ-CONDITION: on the array of all.
records_are() { sed -n 's/^spillwayd: {/{/p' daemon.log | jq -se "$1" >/dev/null; }

# metric NAME [LABELS]
metric() { spillway status --metrics | grep -F "spillway_$1{uid=\"0\"${2-}} " | cut -d ' ' -f 2; }

@test "a batch job has one record for all its steps, and the metrics have the sum of all jobs" {
    start_service
    SLURM_JOB_ID=7 steps "create a" "interleave 1 0 4K 256" close
    SLURM_JOB_ID=8 SPILLWAY_DISCARD=disable steps "create b" "interleave 1 0 4K 128" close
    SLURM_JOB_ID=7 SPILLWAY_CACHE=disable steps "create c" "interleave 1 0 4K 64" close
    SLURM_JOB_ID=7 SPILLWAY_INDEPENDENT=direct steps "create d" "@1 put 1 0 1000" close
    [[ $(metric staged_bytes_total) == $((3 << 20)) ]]
    [[ $(metric direct_bytes_total ',reason="disabled"') == 524288 ]]
    [[ $(metric direct_bytes_total ',reason="independent"') == 1000 ]]
    local blocked
    blocked=$(metric blocked_seconds_total)
    stop_service
    records_are 'map(del(.blocked_seconds, .hidden_seconds)) == [
        {job: "7", user: "root", uid: 0, processes: 6, staged_bytes: 2097152,
         direct: {disabled: 524288, independent: 1000}},
        {job: "8", user: "root", uid: 0, processes: 2, staged_bytes: 1048576, direct: {}}]'
    records_are "$blocked > 0 and (map(.blocked_seconds) | add - $blocked | fabs) < 0.004"
}

@test "a drain that the job waits for counts as blocked, and one that it does not as hidden" {
    start_service SPILLWAY_BANDWIDTH=1M
    local began=$EPOCHREALTIME
    SPILLWAY_FLUSH=onclose steps "create a" "interleave 1 0 4K 256" close
    # Its two ranks have waited side by side.
    local lasted="($EPOCHREALTIME - $began)"
    await records_are 'length == 1'
    records_are ".[0] | .job == \"\" and .blocked_seconds > 1 and .blocked_seconds < $lasted"
    records_are '.[0].hidden_seconds == 0'
    SPILLWAY_CLOSE=detach steps "create b" "interleave 1 0 4K 256" close
    await records_are 'length == 2'
    records_are ".[1] | .staged_bytes == 2097152 and .hidden_seconds > 1 and
        (.hidden_seconds - $(metric hidden_seconds_total) | fabs) < 0.002"
    assert_holds b 1:2M
}

@test "a job that computes for longer than idle has one record, also if it is killed" {
    start_service SPILLWAY_IDLE=100ms
    SLURM_JOB_ID=7 start_job "create a" "interleave 1 0 4K 128" close "hold computing" \
        "create b" "interleave 1 0 4K 128" "hold open"
    reach computing
    SLURM_JOB_ID=8 steps "create c" "interleave 1 0 4K 1" close
    await records_are 'map(.job) == ["8"]'
    release computing
    reach open
    kill_tree "$JOB"
    await records_are 'map([.job, .staged_bytes]) == [["8", 8192], ["7", 2097152]]'
}

@test "a job that lives through a restart of the service has each byte in one of its two records" {
    start_service
    export SLURM_JOB_ID=7
    SPILLWAY_INDEPENDENT=direct start_job "create a" "interleave 1 0 4K 128" "hold open" \
        "interleave 1 1M 4K 128" close "create b" "@0 put 1 0 1000" close
    reach open
    stop_service
    start_service
    release open
    finish_job
    await status_is '.totals.pending_bytes == 0'
    stop_service
    records_are 'map([.job, .staged_bytes, .direct.independent]) ==
        [["7", 1048576, null], ["7", 1048576, 1000]]'
}

@test "wild names and numbers give a bounded number of well-formed records" {
    start_service
    steps "create a" close
    await records_are 'length == 1'
    run -0 "$BUILD/tests/tools/bad_client" "$WORK/spool/user-0" wild_accounts unused
    [[ $output == accepted* && $(metric direct_bytes_total ',reason="unusable"') == 0 ]]
    stop_service
    [[ $(wc -l <daemon.log) == 65 ]]
    records_are 'length == 65 and .[-1].job == "(others)" and (map(.processes) | add) == 202'
    records_are '.[1:] | all((.job | length < 80) and .blocked_seconds > 0 and
        (.direct | keys == ["disabled"] and .disabled > 0))'
}
