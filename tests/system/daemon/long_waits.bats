#!/usr/bin/env bats
# A wait with progress never times out, and says what it waits for. Only silence ends one.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

# slow_job NAME STEP...: in the background, with daemons of its own that take 12 s for 1.5 MiB.
slow_job() {
    local -x SPILLWAY_SPOOL=$WORK/spool-$1 SPILLWAY_BANDWIDTH=128K
    background job create "$FILE.$1" "${@:2}" >"$1.out" 2>&1
    slow_pids+=($!)
}

# assert_progress NAME: one rank told the bytes left, the rate, the time left and the slowest node.
assert_progress() {
    cat "$1.out"
    [[ $(grep -c . "$1.out") == [12] ]]
    grep -E "$FILE.$1.* [0-9.]+ [KM]iB.* [0-9.]+ KiB/s.* [0-9.]+ ?s" "$1.out" | grep -F "$HOSTNAME"
}

# They run side by side, since each takes so long.
@test "a close, a sync and a fence that last ten times the timeout succeed, with progress lines" {
    local pid name
    export SPILLWAY_TIMEOUT=1200ms SPILLWAY_FLUSH=onclose
    slow_job close write 1 0 1600K close
    slow_job sync write 1 0 1600K sync close
    RANKS=1 slow_job fence write 1 0 1601K resize 1600K close
    NODES=2 slow_job nodes write 1 0 3200K close
    for pid in "${slow_pids[@]}"; do wait "$pid"; done
    for name in close sync fence nodes; do assert_progress $name; done
    for name in close sync fence; do assert_holds "$FILE.$name" 1:1600K; done
    assert_holds "$FILE.nodes" 1:3200K
    jq -se 'length == 4 and all(.close_ns + .sync_ns + .fence_ns > 12e9)' "$REPORT"
}

has_told_thrice() { (($(grep -c "waiting in close" job.out) >= 3)); }

@test "a stalled file system is no silence: the close outlasts the timeout, and keeps saying so" {
    start_nodes "$FAULTY"
    rules "stall write $FILE"
    PRELOAD=$BUILD/tests/preloads/hasty.so begin_job create "$FILE" write 1 0 64K close
    await has_told_thrice
    rules
    finish_job
    # By the job's own clock: a line at least once a minute, and no flood.
    local seconds=$(($(reported close_ns) / 1000 ** 3)) lines
    lines=$(wc -l <job.out)
    ((seconds > 60 && lines >= seconds / 60 && lines <= seconds / 10))
    assert_whole 1:64K
}

@test "a silent daemon ends a close after the timeout, with its name, and nothing is lost" {
    start_paused_nodes
    SPILLWAY_TIMEOUT=1s begin_job create "$FILE" write 1 0 64K hold written close
    reach written
    kill -STOP "$DAEMON"
    release written
    wait "$JOB" || :
    output=$(<job.out)
    assert_all_fail close MPI_ERR_IO
    assert_says "$HOSTNAME" "has been silent"
    kill -CONT "$DAEMON"
    spillway wait "$FILE"
    assert_whole 1:64K
}

@test "attempts to reach a keeper that starts no daemon end after the timeout" {
    local keeper child
    start_keeper
    SPILLWAY_TIMEOUT=1s SPILLWAY_FLUSH=onclose begin_job create "$FILE" write 1 0 64K hold written close
    reach written
    read -r keeper <"$(folder)/keeper.lock"
    read -r child <"$(folder)/daemon.lock"
    kill -STOP "$keeper"
    kill_tree "$child"
    release written
    wait "$JOB" || :
    output=$(<job.out)
    assert_all_fail close MPI_ERR_IO
    assert_says "has been silent"
    kill -CONT "$keeper"
    spillway wait "$FILE"
    assert_whole 1:64K
}

@test "with neither daemon nor keeper left, the ranks start them and go on" {
    SPILLWAY_FLUSH=onclose begin_job create "$FILE" write 1 0 1M hold written write 2 512K 1M close
    reach written
    kill_daemons "$WORK"
    release written
    finish_job
    [[ ! -s job.out ]]
    assert_reported staged_bytes '2 * MIB'
    assert_whole 1:512K 2:1M
}

# says_while_waiting TEXT STEP...: starts that job with a fast clock, and waits for the text.
says_while_waiting() {
    SPILLWAY_TIMEOUT=60min RANKS=1 PRELOAD=$BUILD/tests/preloads/hasty.so begin_job "${@:2}"
    await grep -qF "$1" job.out
}

@test "a job says that it waits for its daemon to start" {
    local lock
    mkdir -p "$SPILLWAY_SPOOL"
    mkdir -m 700 "$(folder)"
    exec {lock}<"$(folder)"
    flock "$lock"
    SLURM_JOB_ID=1 says_while_waiting "waiting for a daemon to start in $(folder)" \
        create "$FILE" write 1 0 64K close
    flock -u "$lock"
    finish_job
    assert_staged 65536
    assert_whole 1:64K
}

@test "a reader says that it waits for a service that is stuck" {
    ((EUID == 0)) || skip "the service needs root"
    printf 'spool = "%s";\nsocket = "%s";\n' "$WORK/service" "$WORK/socket" >conf
    unset SPILLWAY_SPOOL SPILLWAY_SOCKET
    export SPILLWAY_CONFIG=$WORK/conf
    mkdir service
    touch "$FILE"
    background spillwayd --service
    local service=$!
    await test -S socket -a -s socket.lock
    kill -STOP "$service"
    says_while_waiting "waiting for the daemon of $WORK/socket" inspect "$FILE" close
    kill -CONT "$service"
    finish_job
}
