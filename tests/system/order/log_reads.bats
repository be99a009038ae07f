#!/usr/bin/env bats
# Reads of pending bytes, which come from the logs of the reader's node.
# bats file_tags=each-mpi

load ../../support/helpers
load ../../support/clients

setup() {
    common_setup
    need_mpi
    export SPILLWAY_FLUSH=onclose SPILLWAY_FENCE_LIMIT=1
}

# undrained STEP...: nothing reaches the file "out" during these steps.
undrained() {
    start_nodes
    start_job "create out" "$@" "hold read" close
    reach read
    (($(total_of_nodes drained_bytes) == 0))
    release read
    finish_job
    assert_reported fences 0
}

@test "every form of read gets all ranks' pending bytes, drains nothing and leaves staging on" {
    undrained "interleave 1 0 1M 1" "get 1 0 4M" "interleave 2 1M 100 1000" "get-all 2 1M 400000" \
        "iget-all 1 3M 1M" "get 1 1448576 1M" barrier "@3 put 3 5 10" barrier "@0 get 3 5 10"
    assert_reported read_from_logs $((4 * (6 * MIB + 400000) + 10))
    assert_reported staged_bytes $((4 * MIB + 400010))
    assert_holds out 1:5 3:10 1:$((MIB - 15)) 2:400000 1:$((3 * MIB - 400000))
}

@test "a read mixes the logs with what the file holds, and finds zeros below pending bytes" {
    "$BUILD/tests/clients/pattern" 1:1M >out
    undrained "@1 put 1 1020K 8K" "@2 put 2 3M 4K" barrier "get 1 0 1028K" "get-all 0 1028K 2044K" \
        "get 2 3M 4K"
    assert_reported read_from_logs $((4 * 12 * 1024))
}

@test "a read gets what another open has pending on the node" {
    undrained "@0 put 1 0 1M" barrier swap "@1 open out self" "@1 get 1 0 1M" "@1 put 2 4K 4K" \
        barrier swap "get 2 4K 4K"
    assert_reported read_from_logs $((MIB + 4 * 4096))
}

@test "on two nodes a rank reads its node's own pieces and file domains" {
    NODES=2 undrained "interleave 1 0 1M 1" "@0 get 1 0 2M" "@3 get 1 2M 2M" \
        "interleave 2 8M 4K 512" "@1 get 2 8M 4M" "@2 get 2 12M 4M"
    assert_reported read_from_logs $((12 * MIB))
}

@test "a read of another node's pending bytes still waits for them" {
    NODES=2 steps "create out" "interleave 1 0 1M 1" "@0 get 1 0 4M" barrier close
    assert_reported fences 1
}

@test "a read of a damaged log fails, and the loss is reported" {
    start_job "create out" "@0 put 1 0 100K" "hold written" "@1 ! get 1 0 4K" "! close"
    reach written
    printf damage | dd of="$(echo "$SPILLWAY_SPOOL"/*/logs/*)" bs=1 seek=50000 conv=notrunc
    release written
    finish_job
    output=$(<job.out)
    [[ $output == *"get failed on rank 1: MPI_ERR_IO"* && $output == *damaged* ]]
}

@test "reads stay right while the drain frees their segments for use again" {
    local job=() i
    for ((i = 1; i <= 150; i++)); do
        job+=("interleave $i 0 16K 4 $i" "get $i 0 256K")
    done
    SPILLWAY_FLUSH=immediate SPILLWAY_CAPACITY=2M steps "create out" "${job[@]}" close
    assert_reported fences 0
    (($(reported read_from_logs) > 0))
}
