#!/usr/bin/env bats
# status, wait, pause, resume, recover and discard, against real daemons.

load ../../support/helpers
load ../../support/cli

elsewhere() { spillway "$1" --spool="$WORK/login-node" "${@:2}"; }

@test "status starts no daemon, and an empty spool is no fault" {
    run -0 spillway status
    [[ $output == *'not running'* ]]
    spillway status --json | jq -e '.daemon.pid == null and .totals.pending_bytes == 0 and .files == []'
    spillway status --metrics | grep -x 'spillway_up 0'
    spillway wait
    spillway resume
    spillway recover
    [[ ! -e spool ]]
}

@test "status follows a file from pending to done, whatever bytes its name holds" {
    leave_pending "$ODD_NAME"
    run -0 spillway status
    [[ $output == *paused*draining*'  0%'*'2.0 MiB'*"$WORK/$ODD_SHOWN" ]]
    [[ $(spillway status --json | jq -r '.files[0].path') == "$WORK/$ODD_SHOWN" ]]
    status_is ".daemon.paused and .daemon.used_bytes >= 2097152 and .files[0].uid == $EUID"
    spillway status --metrics >metrics
    grep -F 'a \"b\"\\c\\x0a\\x1b[31m\\xff é",job_id="",state="draining"} 2097152' metrics
    grep -x 'spillway_files{state="draining"} 1' metrics

    run -3 elsewhere status "$ODD_NAME"
    [[ ${lines[0]} == "$WORK/$ODD_SHOWN: pending" && ${lines[1]} == *"node 0 ($HOSTNAME): "* ]]
    run -3 spillway wait --timeout=100ms
    [[ $output == *"$ODD_SHOWN: 2.0 MiB is still pending"* ]]

    spillway resume
    spillway wait
    check_job "$ODD_NAME"
    run -0 spillway status
    [[ $output == *'done '*'100%'* && $output != *paused* ]]
    run -0 elsewhere status "$ODD_NAME"
    [[ $output == "$WORK/$ODD_SHOWN: complete" ]]
}

@test "status FILE only reads, and wait FILE drains a paused node from elsewhere" {
    leave_pending data
    ln -s data link
    run -3 elsewhere status --json link
    jq -e --arg path "$WORK/data" '.path == $path and .state == "pending" and (.nodes | length) == 1' \
        <<<"$output"
    [[ ! -s data ]]
    elsewhere wait link
    check_job data
    [[ ! -e login-node ]]
}

@test "status and wait take a directory, with names too long for a ledger's" {
    long=$(printf 'x%.0s' {1..255})
    mkdir out
    touch out/whole
    mkdir out/.other.spillway
    leave_pending out/short
    leave_pending "out/$long"
    run -3 elsewhere status --json out
    [[ $(jq -r '.files[].path' <<<"$output") == "$WORK/out/short"$'\n'"$WORK/out/$long" ]]
    elsewhere wait out
    check_job "out/$long"
    run -0 elsewhere status out
    [[ $output == 'out: no incomplete files' ]]
}

@test "wait --job waits for that job alone" {
    start_daemon
    SLURM_JOB_ID=17 leave_pending data
    spillway status | grep -E '^draining .* 17 +/'
    spillway wait --job=18
    run -3 spillway wait --job=17 --timeout=0
    run -3 spillway wait --job=17 --user="$EUID" --timeout=0
    spillway wait --job=17 --user=$((EUID + 1))
}

@test "status --watch repeats, with one object a line" {
    start_daemon
    background spillway status --watch --json >watched
    await test -s watched
    spillway pause
    await grep -q '"paused":true' watched
    head -n 1 watched | jq -e '.daemon.paused == false'
}

@test "wait draws a bar on a terminal, and elsewhere prints a line after 10 s" {
    leave_pending data
    TERM=xterm run -3 script -qec 'spillway wait --timeout=600ms' /dev/null </dev/null
    [[ $output == *$'\r[----------------]   0%  2.0 MiB left'* ]]
    background spillway wait 2>said
    waiter=$!
    await test -s said
    [[ $(<said) == "spillway: waiting for $WORK/data (paused;"*'2.0 MiB left' ]]
    spillway resume
    wait "$waiter"
}

@test "logs with no daemon give status 4, and recover drains them" {
    leave_pending data
    kill_daemons "$WORK"
    run -4 spillway status
    [[ $output == *'has logs'*'spillway recover'* ]]
    run -4 --separate-stderr spillway status --json
    jq -e '.daemon.pid == null and .silent[0].logs' <<<"$output"
    SPILLWAY_TIMEOUT=300ms run -1 elsewhere wait data
    [[ $output == *"$HOSTNAME"*silent* ]]
    spillway recover
    check_job data
}

@test "a stopped daemon does not hang status or wait" {
    start_daemon
    leave_pending data
    kill -STOP "$DAEMON"
    SPILLWAY_TIMEOUT=200ms run -4 spillway status
    SPILLWAY_TIMEOUT=200ms run -4 spillway wait
}

outlives_daemon() {
    start_daemon
    leave_pending data
    kill -STOP "$DAEMON"
    background spillway "$1"
    local asker=$!
    await eval "ls -l /proc/$asker/fd | grep -q socket:"
    kill -KILL "$DAEMON"
    wait "$asker"
    check_job data
}

@test "wait replaces a daemon that dies while it is asking" { outlives_daemon wait; }
@test "so does recover" { outlives_daemon recover; }

@test "wait FILE replaces a daemon that dies during the wait" {
    start_daemon
    leave_pending data
    kill -STOP "$DAEMON"
    background spillway wait data
    local asker=$!
    await eval "ls -l /proc/$asker/fd | grep -q '/\..*\.spillway'"
    kill -KILL "$DAEMON"
    wait "$asker"
    check_job data
}

@test "held logs give status 1 until they are forced" {
    leave_held "$ODD_NAME"
    for command in status wait check recover; do
        run -1 spillway "$command"
        [[ $output == *"$ODD_SHOWN"* ]]
    done
    run -1 elsewhere status "$ODD_NAME"
    run -1 elsewhere wait "$ODD_NAME"
    [[ $(<"$ODD_NAME") == newer ]]
    spillway recover --force "$ODD_NAME"
    check_job "$ODD_NAME"
    spillway status
}

@test "recover --to finds a moved file by its ledger, and --force then accepts the file" {
    mkdir before
    leave_held before/data
    mv before after
    spillway recover --to=copy after/data
    check_job copy
    run -1 elsewhere status after/data
    run -1 spillway recover after/data
    run -0 spillway recover --force after/data
    [[ $output == *accepted* && $(<after/data) == newer ]]
    spillway status after/data
    assert_no_ledger
}

@test "discard says what is lost, and touches no other file" {
    leave_pending kept
    leave_pending given-up
    run -1 spillway discard unknown
    run -0 spillway discard given-up
    [[ $output == *given-up*'2.0 MiB'* ]]
    run -1 spillway status given-up
    spillway wait kept
    check_job kept
    [[ ! -s given-up ]]
}

@test "recover --force elsewhere accepts a dead node's file, but not a live one's" {
    leave_pending dead
    kill_daemons "$WORK"
    SPILLWAY_TIMEOUT=300ms run -0 elsewhere recover --force dead
    [[ $output == *"lacks data of node 0 ($HOSTNAME)"* ]]

    export SPILLWAY_SPOOL=$WORK/second
    start_daemon SPILLWAY_BANDWIDTH=1M
    leave_pending live size=8388608
    run -3 elsewhere recover --force live
    [[ $output == *'still at work'* && -e .live.spillway ]]
}

@test "a damaged ledger is a failure, not a complete file" {
    touch data
    head -c 8192 /dev/urandom >.data.spillway
    run -1 spillway status data
    run -1 spillway status .
    spillway recover --force data
    spillway status data
}
