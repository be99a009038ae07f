#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# Closing early. The daemons are paused, so a file stays pending until something waits for it.

load ../../support/helpers
load ../../support/clients

setup() {
    common_setup
    need_mpi
    export NODES=2 SPILLWAY_CLOSE=finalize
}

CHECKPOINT=("interleave 1 0 1M 1" close)

@test "close=finalize returns with the data pending, and MPI_Finalize waits for it" {
    start_paused_nodes
    start_job "create out" "${CHECKPOINT[@]}" "hold closed"
    reach closed
    [[ ! -s out ]]
    run -3 spillway status out
    release closed
    finish_job
    assert_holds out 1:4M
    assert_reported staged_bytes '4 * MIB'
    (($(reported finalize_ns) > 0))
    assert_no_ledger
}

@test "an early close starts the drain, even under flush=onclose" {
    SPILLWAY_FLUSH=onclose start_job "create out" "${CHECKPOINT[@]}" "hold closed"
    reach closed
    await assert_holds out 1:4M 2>/dev/null
    await assert_no_ledger 2>/dev/null
    release closed
    finish_job
    assert_reported staged_bytes '4 * MIB'
}

@test "close=detach lets the job end with the data pending" {
    start_paused_nodes
    SPILLWAY_CLOSE=detach steps "create out" "${CHECKPOINT[@]}"
    [[ ! -s out ]]
    each_node spillway resume
    each_node spillway wait
    assert_holds out 1:4M
    assert_reported staged_bytes '4 * MIB'
    await assert_no_ledger
}

@test "sync=local returns with the data pending, and sync=global does not" {
    start_paused_nodes
    start_job "hint local_cache_sync local" "create local" "interleave 1 0 1M 1" sync close \
        "hint local_cache_sync global" "create global" "interleave 2 0 1M 1" sync "hold synced" close
    reach synced
    [[ ! -s local ]]
    assert_holds global 2:4M
    release synced
    finish_job
    assert_holds local 1:4M
}

# Later opens and deletes

@test "a later open waits, from the same communicator or another, on either node" {
    start_paused_nodes
    steps "create a" "${CHECKPOINT[@]}" "open a" "size 4M" "get-all 1 0 4M" \
        "interleave 2 0 1M 1 2" close \
        "create b" "${CHECKPOINT[@]}" "@0 open b self" "@0 get 1 0 4M" "@0 close" \
        "create c" "${CHECKPOINT[@]}" "@3 open c self" "@3 get 1 0 4M" "@3 put 2 0 1M" "@3 close"
    assert_holds a 2:4M
    assert_holds c 2:1M 1:3M
    assert_staged $((16 * MIB))
    assert_no_ledger
}

@test "a delete waits, in the same job or another, and leaves nothing behind" {
    start_paused_nodes
    SPILLWAY_CLOSE=detach steps "create a" "${CHECKPOINT[@]}" "@0 delete a" \
        "create b" "${CHECKPOINT[@]}"
    [[ ! -e a && ! -s b ]]
    NODES=1 RANKS=1 SPILLWAY_SPOOL=$WORK/third steps "delete b"
    [[ ! -e b ]]
    (($(total_of_nodes drained_bytes) == 8 * MIB))
    assert_no_ledger
}

@test "rank 0 alone reads a pending file with fopen while the others stay outside MPI" {
    start_paused_nodes
    steps "create out" "interleave 1 0 4K 512" close "@0 fread out 1 8M" "@0 mark read" "await read"
    assert_reported staged_bytes '8 * MIB'
}

# Checkpoints that come faster than the drain

# queue_checkpoints NAME...
queue_checkpoints() {
    local name job=()
    for name; do job+=("create $name" "${CHECKPOINT[@]}"); done
    SPILLWAY_CLOSE=detach steps "${job[@]}"
}

snapshot_shows_all_drained() {
    spillway status --json | tee -a snapshots | jq -e '.totals.pending_bytes == 0' >/dev/null
}

@test "checkpoints queue up and drain oldest first" {
    export NODES=1
    start_paused_nodes SPILLWAY_BANDWIDTH=16M
    queue_checkpoints d a c b
    status_is ".totals.pending_bytes == 16 * $MIB"
    spillway resume
    await snapshot_shows_all_drained
    # In no snapshot has a file begun before the one ahead of it is whole.
    jq -se 'all(.files | sort_by(.path[-1:] as $name | "dacb" | index($name)) | map(.drained_bytes) |
        . as $bytes | all(range(1; 4); $bytes[.] == 0 or $bytes[. - 1] == 4194304))' snapshots
    for name in a b c d; do assert_holds "$name" 1:4M; done
}

@test "a file that someone waits for leaves the queue" {
    export NODES=1
    start_paused_nodes
    queue_checkpoints old new
    spillway wait new
    assert_holds new 1:4M
    [[ ! -s old ]]
}

@test "a checkpoint whose drain has failed does not hold up the queue" {
    export NODES=1
    start_paused_nodes
    prlimit --pid "$DAEMON" --fsize="$((1024 * MIB)):"
    SPILLWAY_CLOSE=detach steps "create old" "interleave 1 1024M 1M 1" close
    queue_checkpoints new
    spillway resume
    await assert_holds new 1:4M 2>/dev/null
    status_is '.files | any(.state == "failed")'
}

@test "a queue of checkpoints stays within the spool's capacity, and all are staged" {
    start_paused_nodes SPILLWAY_CAPACITY=16M
    local job=() i
    for i in {1..8}; do job+=("create out$i" "interleave $i 0 1M 4" close "hold $i"); done
    start_job "${job[@]}"
    for i in {1..8}; do
        reach "$i"
        each_node status_is ".daemon.used_bytes <= 16 * $MIB"
        release "$i"
    done
    finish_job
    for i in {1..8}; do assert_holds "out$i" "$i:16M"; done
    assert_reported staged_bytes '8 * 16 * MIB'
    assert_no_ledger
}

@test "a program without Spillway sees only whole checkpoints under the final name" {
    start_nodes SPILLWAY_BANDWIDTH=32M
    rename_checkpoints "$WORK"
}

# A drain that fails after the close

# A file size limit makes node 1's writes past 1 GiB fail for real. Its logs stay below that.
start_with_a_failing_node() {
    start_paused_nodes
    prlimit --pid "${DAEMONS[1]}" --fsize="$((1024 * MIB)):"
    FAILING=("create good" "${CHECKPOINT[@]}" "create bad" "interleave 1 1024M 1M 1" close)
}

# bats test_tags=each-mpi
@test "close=finalize: a failed drain makes the job exit non-zero, naming the file" {
    start_with_a_failing_node
    run ! steps "${FAILING[@]}" barrier "@0 mark closed"
    [[ -e closed && $status != 124 ]]
    [[ $output == *"$WORK/bad"*"File too large"* && $output != *"$WORK/good"* ]]
    assert_holds good 1:4M
}

@test "close=finalize: the next open of the file reports its failed drain" {
    start_with_a_failing_node
    run steps "${FAILING[@]}" "! open bad"
    (($(grep -c '^open failed on rank' <<<"$output") == 4))
    [[ $output == *"$WORK/bad"*"File too large"* ]]
}

@test "close=detach: a failed drain makes spillway wait exit 1, naming the file" {
    start_with_a_failing_node
    SPILLWAY_CLOSE=detach steps "${FAILING[@]}"
    each_node spillway resume
    run -0 on_node 0 spillway wait
    run -1 on_node 1 spillway wait
    [[ $output == *"$WORK/bad"*"File too large"* ]]
    run -1 spillway wait bad
    [[ $output == *bad*"File too large"* ]]
    run -0 spillway wait good
    assert_holds good 1:4M
}

@test "a file whose drain failed is not renamed to its final name" {
    start_with_a_failing_node
    run ! steps "${FAILING[@]}" "@0 ! rename bad final" barrier
    [[ $output == *"rename failed on rank 0"* && ! -e final ]]
}
