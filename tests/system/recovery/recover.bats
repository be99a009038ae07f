#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# `spillway recover` and `spillway discard`.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

# The logs have 1:1M 2:512K 0:512K 1:64K, and the file has been written over with seed 3.
hold_logs() {
    strand create "$FILE" write 1 0 1536K write 2 1M 512K write 1 2M 64K
    "$BUILD/tests/clients/pattern" 3:3M >"$FILE"
    start_nodes "$FAULTY"
    await_state held
}

# assert_forced [ASSERTION]: only a command that has ended has also accepted the file.
assert_forced() { "${1:-assert_whole}" 1:1M 2:512K 3:512K 1:64K 3:960K; }

@test "recover starts a daemon for the logs that a crash left, and may be repeated" {
    strand create "$FILE" write 1 0 1M
    spillway recover
    assert_aborted 1:1M
    run -0 spillway recover
    assert_says "nothing to recover"
    run -0 spillway recover "$FILE"
    assert_says complete
}

@test "recover fails for as long as the cause lasts, and keeps the logs" {
    start_nodes "$FAULTY"
    rules "EROFS write $FILE"
    run -1 job create "$FILE" write 1 0 1M close
    for _ in 1 2; do
        run -1 spillway recover "$FILE"
        assert_says "Read-only file system" "1.0 MiB is safe"
    done
    rules
    spillway recover "$FILE"
    assert_whole 1:1M
}

@test "recover leaves held logs alone without --force, and with it writes only logged bytes" {
    hold_logs
    run -1 spillway recover "$FILE"
    assert_says "--force" "--to" discard
    assert_holds "$FILE" 3:3M
    spillway recover --force "$FILE"
    assert_forced
}

@test "recover --force writes to the file that has the name now" {
    strand create "$FILE" write 1 0 64K
    mv "$FILE" moved
    "$BUILD/tests/clients/pattern" 3:128K >"$FILE"
    run -1 spillway recover "$FILE"
    spillway recover --force "$FILE"
    assert_holds "$FILE" 1:64K 3:64K
    verdict_is complete
    [[ ! -s moved ]]
}

@test "recover --force may be cut short by the daemon's death at each write, and repeated" {
    local n
    hold_logs
    for n in 1 2; do
        rules "tear write $FILE $n $n"
        run -4 spillway recover --force "$FILE"
        assert_says "may be repeated"
        was_hit
        await is_gone "$DAEMON"
        rules "stall write $FILE"
        start_nodes "$FAULTY"
        # Its own half-done write must not count as another program's.
        await was_hit
        kill_nodes
        touch -d '1 hour' "$FILE"
        start_nodes "$FAULTY"
        await_state held
    done
    rules
    spillway recover --force "$FILE"
    assert_forced
}

@test "recover goes on when the command is interrupted" {
    hold_logs
    rules "stall write $FILE"
    background spillway recover --force "$FILE"
    await was_hit
    kill_tree $!
    rules
    await_state aborted
    assert_forced assert_aborted
}

@test "recover --to writes the logged bytes elsewhere, and the file stays as it is, marked" {
    hold_logs
    run -0 spillway recover --to rescued "$FILE"
    assert_holds rescued 1:1M 2:512K 0:512K 1:64K
    assert_holds "$FILE" 3:3M
    await status_is '.daemon.used_bytes == 0'
    assert_marked
}

@test "recover --to never truncates, so it can complete a copy of the file" {
    start_nodes "$FAULTY"
    rules "EROFS write $FILE 2"
    SPILLWAY_FLUSH=onclose run -1 job create "$FILE" write 1 0 1M sync write 2 256K 256K close
    cp "$FILE" rescued
    run -0 spillway recover --to rescued "$FILE"
    assert_says "only what had not been drained"
    assert_holds rescued 1:256K 2:256K 1:512K
}

@test "recover --to keeps the logs when it fails or is cut short" {
    hold_logs
    run -1 spillway recover --to missing/rescued "$FILE"
    assert_says "No such file"
    run -1 spillway recover --to pfs "$FILE"
    rules "ENOSPC sync $WORK/rescued"
    run -1 spillway recover --to rescued "$FILE"
    assert_says "No space"
    rm rescued
    rules "tear write $WORK/rescued 2 2"
    run -4 spillway recover --to rescued "$FILE"
    spillway recover --to rescued "$FILE"
    assert_holds rescued 1:1M 2:512K 0:512K 1:64K
    assert_holds "$FILE" 3:3M
}

@test "recover --to rescues the logs of a file whose directory is gone" {
    SPILLWAY_TIMEOUT=1s strand create "$FILE" write 1 0 64K
    rm -r pfs
    start_nodes
    await_state failed
    spillway recover --to rescued "$FILE"
    assert_holds rescued 1:64K
    await is_tidy
}

@test "two nodes: recover --to on each puts the whole file together" {
    export NODES=2 SPILLWAY_TIMEOUT=1s
    strand create "$FILE" write 1 0 4M write 2 1M 2M
    rm "$FILE"
    each_node spillway recover --to rescued "$FILE"
    assert_holds rescued 1:1M 2:2M 1:1M
}

@test "two nodes: recover --force acts on its own node, and names the one that still holds logs" {
    export NODES=2 SPILLWAY_TIMEOUT=1s
    strand create "$FILE" write 1 0 2M
    "$BUILD/tests/clients/pattern" 3:2M >"$FILE"
    start_nodes
    each_node await_state held
    run -0 on_node 0 spillway recover --force "$FILE"
    assert_says "node 1" held
    assert_holds "$FILE" 1:1M 3:1M
    on_node 1 spillway recover --force "$FILE"
    assert_whole 1:2M
}

@test "discard says what is lost, frees the spool, and leaves the file marked" {
    hold_logs
    run -0 spillway discard "$FILE"
    assert_says "gave up 2.1 MiB" incomplete
    await status_is '.daemon.used_bytes == 0'
    assert_holds "$FILE" 3:3M
    assert_marked
    run -1 spillway discard "$FILE"
    assert_says "no logs"
    spillway recover --force "$FILE"
    assert_whole 3:3M
}

@test "discarding superseded logs does not mark the newer file" {
    strand create "$FILE" write 1 0 64K
    SPILLWAY_TIMEOUT=1s elsewhere job create "$FILE" write 2 0 64K close
    spillway discard "$FILE"
    assert_whole 2:64K
}

@test "discard touches only the file that is named, and not one that is open" {
    start_paused_nodes
    SPILLWAY_CLOSE=detach job create "$FILE.2" write 2 0 64K close
    begin_job create "$FILE" write 1 0 64K hold written close
    reach written
    run -1 spillway discard "$FILE"
    assert_says "still has it open"
    run -2 spillway discard
    spillway discard "$FILE.2"
    release written
    finish_job
    assert_holds "$FILE" 1:64K
    [[ ! -s $FILE.2 ]]
}

@test "discard=disable keeps drained logs for recover --to, also across a restart" {
    start_nodes
    job create "$FILE.2" write 1 0 64K close
    run -1 spillway recover --to rescued "$FILE.2"
    SPILLWAY_DISCARD=disable job create "$FILE" write 1 0 1M sync write 2 512K 1M close
    await file_is '.kept and .state == "done"'
    assert_no_ledger
    kill_nodes
    start_nodes
    rm "$FILE"
    spillway recover --to rescued "$FILE"
    assert_holds rescued 1:512K 2:1M
    [[ ! -e $FILE ]]

    run -0 spillway discard "$FILE"
    assert_says "nothing is lost"
    await status_is '.daemon.used_bytes == 0'
}

@test "kept logs give way, oldest first, when room is needed" {
    local i
    start_nodes SPILLWAY_CAPACITY=4M
    for i in 1 2 3 4; do SPILLWAY_DISCARD=disable job create "$FILE$i" write "$i" 0 1M close; done
    assert_reported staged_bytes '4 * MIB'
    status_is '.daemon.used_bytes <= 4194304'
    run -1 spillway recover --to rescued "${FILE}1"
    spillway recover --to rescued "${FILE}4"
    assert_holds rescued 4:1M
}
