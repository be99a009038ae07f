#!/usr/bin/env bats
# What the ledger tells one node about another: faults, opens that find a ledger, and the commands
# that need no daemon. Each node is a spool, and jobs have four ranks.

load ../../support/helpers
load ../../support/clients

setup() {
    common_setup
    need_mpi
    export NODES=2
}

# elsewhere COMMAND...: as on a machine that mounts the file system and has nothing else.
elsewhere() { SPILLWAY_SPOOL=$WORK/elsewhere "$@"; }

# other_job STEP...: a job of two ranks on a third node.
other_job() { NODES=1 RANKS=2 SPILLWAY_SPOOL=$WORK/third steps "$@"; }

assert_failed_on_all_ranks() { (($(grep -c "^$1 failed on rank" <<<"$output") == 4)); }

# A file size limit makes node 1's writes past 1 GiB fail for real. Its logs stay below that.
limit_node_1() { prlimit --pid "${DAEMONS[1]}" --fsize="$1:"; }

# Leaves 4 MiB of `out` pending on two paused nodes, from a job that has ended.
leave_pending() {
    start_paused_nodes
    SPILLWAY_CLOSE=detach steps "create ${1:-out}" "interleave 1 0 1M 1" close
    assert_reported staged_bytes '4 * MIB'
    [[ ! -s ${1:-out} ]]
}

@test "a drain error on one node fails close on all ranks, and names the node" {
    start_nodes
    limit_node_1 $((1024 * MIB))
    run -0 steps "create out" "interleave 1 1024M 1M 1" "! close"
    assert_failed_on_all_ranks close
    [[ $output == *"File too large on $HOSTNAME"* ]]

    run -1 elsewhere spillway status out
    [[ $output == *"File too large"* ]]
    run -1 elsewhere spillway wait out
    run -0 other_job "! open out"
    [[ $output == *"(node 1)"*"spillway recover"* ]]

    limit_node_1 unlimited
    on_node 1 spillway recover out
    other_job "open out" "size 1028M" "get 1 1024M 4M" close
    assert_no_ledger
}

@test "a silent node ends a lone read and the close after the timeout, with its name" {
    start_paused_nodes
    SPILLWAY_TIMEOUT=1s start_job "create out" "interleave 1 0 1M 1" "hold written" \
        "@0 ! get 1 3M 1M" "@0 mark tried" "await tried" "! close"
    reach written
    kill -STOP "${DAEMONS[1]}"
    release written
    finish_job
    output=$(<job.out)
    [[ $output == *"(node 1) has been silent"* && $output == *"get failed on rank 0"* ]]
    assert_failed_on_all_ranks close

    kill -CONT "${DAEMONS[1]}"
    elsewhere spillway wait out
    assert_holds out 1:4M
}

@test "a node that is only slow ends neither a lone read nor the close" {
    on_node 0 start_daemon
    on_node 1 start_daemon SPILLWAY_BANDWIDTH=512K
    SPILLWAY_TIMEOUT=2s SPILLWAY_FLUSH=onclose steps "create out" "interleave 1 0 1M 1" \
        "@0 get 1 0 4M" barrier "interleave 1 4M 1M 1" close
    assert_holds out 1:8M
    # Both waits did outlast the timeout.
    (($(reported fence_ns) > 2000000000 && $(reported close_ns) > 2000000000))
}

# An open that finds a ledger

@test "an open removes a ledger whose nodes are all done" {
    leave_pending
    ln .out.spillway saved
    elsewhere spillway wait out
    assert_no_ledger
    mv saved .out.spillway
    rm "$REPORT"
    other_job "open out" "get 1 0 4M" barrier "interleave 2 0 1M 1" close
    assert_holds out 2:2M 1:2M
    assert_reported staged_bytes '2 * MIB'
    assert_no_ledger
}

@test "an open waits for nodes that drain a closed file" {
    leave_pending
    rm "$REPORT"
    other_job "open out" "size 4M" "get 1 0 4M" barrier "interleave 2 1M 1M 1" close
    assert_holds out 1:1M 2:2M 1:1M
    assert_reported staged_bytes '2 * MIB'
    assert_no_ledger
}

@test "an open waits for nodes that drain a dead job's file" {
    start_paused_nodes
    start_job "create out" "interleave 1 0 1M 1" "hold written"
    reach written
    kill_tree "$JOB"
    [[ ! -s out ]]
    other_job "open out" "get 1 0 4M" barrier "interleave 2 1M 1M 1" close
    assert_holds out 1:1M 2:2M 1:1M
    assert_no_ledger
}

@test "an open joins one that is live on the same single node" {
    export NODES=1
    start_paused_nodes
    start_job "create out" "interleave 1 0 1M 1" "hold written" "get 2 1M 2M" close
    reach written
    RANKS=2 steps "open out" "size 4M" "get 1 0 4M" barrier "interleave 2 1M 1M 1" close
    release written
    finish_job
    assert_holds out 1:1M 2:2M 1:1M
    assert_reported staged_bytes '6 * MIB'
    assert_no_ledger
}

@test "an open of a file that is live elsewhere waits for what is pending, then writes directly" {
    start_paused_nodes
    start_job "create out" "interleave 1 0 1M 1" "hold written" "interleave 3 4M 1M 1" close
    reach written
    other_job "open out" "get 1 0 4M" barrier "interleave 2 1M 1M 1" close
    assert_reported direct.shared '2 * MIB'
    [[ -e .out.spillway ]]
    release written
    finish_job
    assert_holds out 1:1M 2:2M 1:1M 3:4M
    assert_reported staged_bytes '8 * MIB'
    assert_no_ledger
}

@test "an open fails when a node stays silent, naming it and the remedy" {
    leave_pending
    kill -STOP "${DAEMONS[1]}"
    SPILLWAY_TIMEOUT=1s run -0 other_job "! open out"
    [[ $output == *"(node 1) has been silent"*"spillway recover"* ]]
    kill -CONT "${DAEMONS[1]}"
    other_job "open out" "get 1 0 4M" close
}

@test "an open that creates goes on past a silent node, whose logs then stay out of the file" {
    leave_pending
    kill -STOP "${DAEMONS[1]}"
    export SPILLWAY_TIMEOUT=1s
    run -0 other_job "create out" "interleave 2 2M 512K 1" close
    [[ $output == *"(node 1)"* ]]
    # Node 1's last MiB is still missing.
    run -1 elsewhere spillway status out
    other_job "! open out"

    other_job "create out" "resize 0" "interleave 3 0 2M 1" close
    elsewhere spillway status out
    kill -CONT "${DAEMONS[1]}"
    on_node 1 spillway resume
    await on_node 1 status_is '.files | any(.state == "held")'
    assert_holds out 3:4M
    assert_no_ledger
}

# The commands, with no daemon

@test "status FILE tells who owes data and changes nothing; wait FILE ends with the file whole" {
    leave_pending
    on_node 0 spillway resume
    await on_node 0 status_is '.files | all(.state == "done")'
    run -3 elsewhere spillway status out
    [[ $output == *"$HOSTNAME"*"2"*"MiB"* ]]
    assert_holds out 1:2M
    run -0 elsewhere spillway wait out
    assert_holds out 1:4M
    run -0 elsewhere spillway status out
    assert_no_ledger
    [[ -z $(find . -path './elsewhere/*' -name '*.lock') ]]
}

@test "status of a directory lists its incomplete files" {
    mkdir folder
    echo whole >folder/finished
    leave_pending folder/unfinished
    run -3 elsewhere spillway status folder
    [[ $output == *unfinished* && ${output//unfinished/} != *finished* ]]
    elsewhere spillway wait folder/unfinished
    run -0 elsewhere spillway status folder
    [[ $output != *unfinished* ]]
}
