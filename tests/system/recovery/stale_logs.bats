#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# A job is killed with data pending and its daemon is down. Old logs drain when that is safe, and
# never over newer data.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

# Leaves 2 MiB of seed 1 pending.
daemons_killed() { strand create "$FILE" write 1 0 2M; }

daemons_stopped() {
    abandon create "$FILE" write 1 0 2M
    kill -STOP "${DAEMONS[@]}"
}

daemons_return() {
    if is_gone "${DAEMONS[0]}"; then
        start_nodes
    else
        kill -CONT "${DAEMONS[@]}"
        each_node spillway resume
    fi
}

rewrite_with_spillway() {
    SPILLWAY_TIMEOUT=1s run -0 elsewhere job create "$FILE" write 2 0 2M close
    if is_gone "${DAEMONS[0]}"; then assert_says "is dead"; else assert_says "silent"; fi
}

rewrite_without() { native 2 "$(program fault_job)" create "$FILE" write 2 0 2M close; }

rewrite_after_unlink() {
    rm "$FILE"
    rewrite_without
}

# assert_held REASON: the daemons return, leave the new bytes alone, and say so.
assert_held() {
    daemons_return
    each_node await_state held
    each_node assert_node_holds "$1"
    assert_holds "$FILE" 2:2M
}

assert_node_holds() {
    run -1 spillway status
    assert_says held "$FILE" "recover --force"
    file_is ".pending_bytes > 0 and (.error | test(\"$1\"))"
    run -1 spillway wait
}

@test "a dead job's logs drain by themselves when the file is untouched" {
    daemons_killed
    [[ ! -s $FILE ]]
    run -4 spillway status
    run -3 spillway status "$FILE"
    daemons_return
    await_state aborted
    assert_aborted 1:2M
}

@test "the next job on the node starts a daemon, and reads what the dead one wrote" {
    daemons_killed
    job inspect "$FILE" check 1 0 2M close
    assert_aborted 1:2M
}

@test "a rewrite on the same node comes after the old logs" {
    daemons_killed
    job create "$FILE" write 2 1M 2M close
    assert_whole 1:1M 2:2M
}

@test "a dead job's own direct writes and resizes do not make its logs stale" {
    SPILLWAY_INDEPENDENT=direct strand create "$FILE" resize 3M write 1 0 2M alone 2 2M 1M
    daemons_return
    await_state aborted
    assert_aborted 1:2M 2:1M
}

@test "daemon killed, file rewritten by a job with Spillway: held" {
    daemons_killed
    rewrite_with_spillway
    assert_held "ledger is gone"
}

@test "daemon killed, file rewritten by a job without: held" {
    daemons_killed
    rewrite_without
    assert_held "something else has written"
}

@test "daemon killed, file rewritten after an unlink: held" {
    daemons_killed
    rewrite_after_unlink
    assert_held "another file has its name|something else has written"
}

@test "daemon stopped, file rewritten by a job with Spillway: held" {
    daemons_stopped
    rewrite_with_spillway
    assert_held "ledger is gone"
}

@test "daemon stopped, file rewritten by a job with Spillway on that very node: held" {
    daemons_stopped
    SPILLWAY_TIMEOUT=1s job create "$FILE" write 2 0 2M close
    assert_held "ledger is gone|later job"
}

@test "daemon stopped, file rewritten by a job without: held" {
    daemons_stopped
    rewrite_without
    assert_held "something else has written"
}

@test "daemon stopped, file rewritten after an unlink: held" {
    daemons_stopped
    rewrite_after_unlink
    assert_held "deleted"
}

@test "recover --force is not refused by a check that had begun before it" {
    daemons_killed
    rewrite_without
    rules "stall statfs $FILE"
    start_nodes "$FAULTY"
    await was_hit
    background spillway recover --force "$FILE" 2>"$WORK/recover.err"
    local recover=$!
    await grep -q "waiting for" "$WORK/recover.err"
    rules
    wait "$recover"
    assert_whole 1:2M
}

@test "a daemon that was stopped in the middle of a batch writes no more of it" {
    local i writes=()
    for i in 0 1 2 3; do writes+=(alone 1 $((512 * i))K 4K); done
    SPILLWAY_TIMEOUT=1s abandon create "$FILE" "${writes[@]}"
    # The write at which it stops is as good as in the kernel, so let that one store nothing.
    rules "stop write $FILE 2 2" "swallow write $FILE 2 2"
    spillway resume
    await was_hit
    rewrite_with_spillway
    assert_held "ledger is gone"
}

@test "a daemon that was stopped just after its check of custody checks again before it writes" {
    SPILLWAY_TIMEOUT=1s abandon create "$FILE" write 1 0 2M
    await "$BUILD/tests/tools/is_sealed" "$(folder)"/files/*
    # Between the check and the first write, it flushes a sealed entry.
    rules "stop sync */files/* 1 1"
    spillway resume
    await was_hit
    rewrite_with_spillway
    assert_held "ledger is gone"
}

@test "a file that was restored with its old times is held" {
    "$BUILD/tests/clients/pattern" 2:2M >backup
    touch -d yesterday backup
    daemons_killed
    cp -p backup "$FILE"
    assert_held "older version"
}

@test "a file that has shrunk is held, whatever its mtime says" {
    strand create "$FILE" write 2 0 3M sync write 1 0 2M
    touch -r "$FILE" times
    truncate -s 2M "$FILE"
    touch -r times "$FILE"
    assert_held shrunk
}

@test "a deleted file is not brought back" {
    daemons_killed
    rm "$FILE"
    daemons_return
    await_state held
    [[ ! -e $FILE ]]
}

@test "nor waited for, if its ledger has gone too" {
    daemons_killed
    rm "$FILE" pfs/.*.spillway*
    daemons_return
    await_state held
}

@test "a file that was moved away while its daemon was down is held, until it is moved back" {
    daemons_killed
    mv "$FILE" moved
    run -1 spillway recover "$FILE"
    assert_says "moved to another directory"
    mv moved "$FILE"
    spillway recover "$FILE"
    assert_aborted 1:2M
}

@test "logs stay held across restarts of the daemon" {
    daemons_killed
    rewrite_without
    assert_held "something else has written"
    kill_nodes
    assert_held "something else has written"
}

@test "two nodes: a dead job's logs drain, although each node's drain changes the file" {
    export NODES=2
    daemons_killed
    on_node 0 spillway wait
    assert_holds "$FILE" 1:1M
    run -3 elsewhere spillway status "$FILE"
    on_node 1 spillway wait
    assert_aborted 1:2M
}

@test "two nodes: a daemon that dies as it removes the ledger leaves nothing behind" {
    export NODES=2
    start_paused_nodes
    SPILLWAY_CLOSE=detach job create "$FILE" write 1 0 2M close
    kill_nodes
    on_node 0 spillway wait
    rules "tear unlink $WORK/pfs/.out.spillway"
    on_node 1 start_keeper
    await is_tidy
    was_hit
    assert_whole 1:2M
}

@test "two nodes: daemons killed, file rewritten by a job with Spillway: both hold" {
    export NODES=2
    SPILLWAY_TIMEOUT=2s daemons_killed
    rewrite_with_spillway
    assert_held "ledger is gone"
}

@test "two nodes: daemons stopped, file rewritten by a job without: both hold" {
    export NODES=2
    SPILLWAY_TIMEOUT=2s daemons_stopped
    rewrite_without
    assert_held "something else has written"
}

@test "a reader of a file whose node died gets an error that names it, not holes" {
    export NODES=2 SPILLWAY_TIMEOUT=1s
    daemons_killed
    on_node 1 spillway wait
    assert_holds "$FILE" 0:1M 1:1M
    run -1 elsewhere job inspect "$FILE" check 1 0 2M
    assert_all_fail inspect MPI_ERR_IO
    assert_says "$HOSTNAME (node 0) is dead, and owes it data" "spillway recover"
    run -1 elsewhere spillway wait "$FILE"

    on_node 0 spillway recover
    elsewhere job inspect "$FILE" check 1 0 2M close
}

# A later job gives up on the dead node, and rewrites only the first half.
supersede() {
    "$BUILD/tests/clients/pattern" 3:2M >"$FILE"
    daemons_killed
    export SPILLWAY_TIMEOUT=1s
    elsewhere job create "$FILE" write 2 0 1M close
    assert_marked
}

assert_unmarked() {
    spillway status "$FILE"
    elsewhere job inspect "$FILE" close
    assert_no_ledger pfs
    assert_holds "$FILE" "$@"
}

@test "a superseded file stays marked through partial rewrites, until a whole one" {
    supersede
    elsewhere job create "$FILE" write 4 512K 1M close
    assert_marked
    elsewhere job create "$FILE" piece 4K write 2 0 2M close
    assert_unmarked 2:2M
    assert_held "ledger is gone"
}

@test "truncating it to zero clears the mark" {
    supersede
    elsewhere job create "$FILE" resize 0 write 4 0 64K close
    assert_unmarked 4:64K
}

@test "so does deleting it, through MPI" {
    supersede
    elsewhere job delete "$FILE"
    assert_no_ledger pfs
    elsewhere job create "$FILE" write 4 64K 64K close
    assert_unmarked 0:64K 4:64K
}

@test "or with rm" {
    supersede
    rm "$FILE"
    elsewhere job create "$FILE" write 4 64K 64K close
    assert_unmarked 0:64K 4:64K
}

@test "recover --force accepts it as it is, on a node that has no logs of it" {
    supersede
    run -1 elsewhere spillway recover "$FILE"
    run -0 elsewhere spillway recover --force "$FILE"
    assert_says accepted
    assert_unmarked 2:1M 3:1M
}

@test "a job that supersedes a broken file first lets its healthy nodes finish" {
    export NODES=2
    start_paused_nodes SPILLWAY_BANDWIDTH=2M
    run job create "$FILE" write 1 0 8M mark written die
    await each_node status_is '.files | all(.ranks == 0)'
    at_node 1 spillway discard "$FILE"
    at_node 0 spillway resume
    run -0 elsewhere job create "$FILE" write 2 0 8M close
    at_node 0 await_state aborted
    assert_whole 2:8M
}

@test "a copy of a file and its ledger does not stand for the original" {
    abandon create "$FILE" write 1 0 2M
    cp -a pfs copy
    run spillway discard copy/out
    file_is '.pending_bytes == 2097152'
    spillway resume
    await_state aborted
    assert_aborted 1:2M
}

@test "a delete that fails leaves the file marked" {
    abandon create "$FILE" write 1 0 2M
    spillway discard "$FILE"
    rules "EIO unlink $FILE"
    RANKS=1 PRELOAD=$BUILD/tests/preloads/faults.so run -1 job delete "$FILE"
    was_hit
    assert_marked
}

@test "the logs of a deleted file are nothing to a reader of a new one with its inode number" {
    local inode name
    strand create "$FILE" write 1 0 2M
    inode=$(stat -c %i "$FILE")
    rm "$FILE" pfs/.*.spillway*
    touch pfs/new{1..200}
    name=$(find pfs -inum "$inode")
    [[ $name ]] || skip "the file system did not use the number again"
    "$BUILD/tests/clients/pattern" 2:4K >"$name"
    rules "stall read $SPILLWAY_SPOOL/*/logs/*"
    start_nodes "$FAULTY"
    RANKS=1 start_job "inspect $name" "size 4K" "get 2 0 4K" close
    await status_is '.totals.fences > 0'
    rules
    finish_job
    file_is '.state == "held"'
}
