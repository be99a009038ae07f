#!/usr/bin/env bats
# Scripted jobs on GlusterFS, each node with its own mount and spool.

load ../../support/helpers
load ../../support/clients
load ../../support/bed

setup() {
    common_setup
    need_mpi
}

@test "rank 0 alone asks the size, reads and overwrites another mount's pending bytes" {
    bed_up 2 --mode strict
    SPILLWAY_FLUSH=onclose steps "create out" "interleave 1 0 1M 1" "interleave 2 4M 4K 512" \
        "@0 size 12M" "@0 get 1 3M 1M" "@0 put 3 2M 1M" "@0 get 2 4M 8M" \
        "@0 mark done" "await done" close
    assert_holds "$BED/brick/out" 1:2M 3:1M 1:1M 2:8M
    assert_reported staged_bytes '13 * MIB'
    assert_no_ledger "$BED/brick"
}

# Open MPI's rank 0 keeps the descriptor that created the file, so rank 1 reads through the cache.
@test "a read finds what another node appended, while its own mount is busy with a drain" {
    export MPI=openmpi
    need_mpi
    bed_up 2 --mode strict --rate 20
    local job=("hint local_cache_independent direct" "create out" "interleave 1 0 1M 8") i
    for ((i = 0; i < 100; i++)); do
        job+=("@2 put 2 $((32 * 1024 + 8 * i))K 8K" barrier "@1 get 2 $((32 * 1024 + 8 * i))K 8K")
    done
    steps "${job[@]}" close
    assert_holds "$BED/brick/out" 1:32M 2:800K
    assert_reported staged_bytes '32 * MIB'
}

@test "interleaved blocks and a cut array reach GlusterFS in writes of 1 MiB or more" {
    bed_up 2
    start_nodes
    for placement in block turn; do
        PLACEMENT=$placement steps "create blocks" "interleave 1 0 4K 1024" close \
            "create cube" "cube 2 128" close
        assert_holds "$BED/brick/blocks" 1:16M
        assert_holds "$BED/brick/cube" 2:16M
        rm "$BED"/mnt0/{blocks,cube}
    done
    (($(total_of_nodes target_bytes) == 64 * MIB && $(total_of_nodes target_writes) <= 64))
}

# Each write lands on bytes that the other node has pending.
OVERWRITES=("create out" "interleave 1 0 1M 1" "interleave 2 0 1M 1 2" "interleave 3 1M 4K 128"
    "@0 put 4 3M 4K" sync barrier sync "interleave 5 0 4K 1" close)
OVERWRITTEN=(5:16K 2:1008K 3:2M 4:4K 2:1020K)

@test "fences keep the order of writes on mounts that buffer them" {
    bed_up 2
    start_paused_nodes
    steps "${OVERWRITES[@]}"
    assert_holds "$BED/brick/out" "${OVERWRITTEN[@]}"
    (($(reported fences) > 0))
}

@test "fences, early closes and waits finish on mounts with stale caches" {
    bed_up 3 --mode stale
    export NODES=2 SPILLWAY_TIMEOUT=10s
    start_paused_nodes
    SPILLWAY_CLOSE=finalize steps "${OVERWRITES[@]}"
    assert_holds "$BED/brick/out" "${OVERWRITTEN[@]}"
    (($(reported fences) > 0))

    SPILLWAY_CLOSE=detach steps "create later" "interleave 1 0 1M 1" "@0 get 1 3M 1M" barrier \
        "interleave 2 4M 1M 1" close
    run -3 spillway status "$BED/mnt2/later"
    spillway wait "$BED/mnt2/later"
    assert_holds "$BED/brick/later" 1:4M 2:4M
    assert_no_ledger "$BED/brick"
}

@test "a size that a mount cached before another node's drain cuts no read short" {
    bed_up 2 --mode sticky
    start_paused_nodes
    SPILLWAY_FLUSH=onclose steps "create out" "interleave 1 0 1M 1" "@0 get 1 3M 1M" barrier \
        "interleave 1 4M 1M 1" "@0 get 1 4M 1M" "size 8M" close "@0 fread out 1 8M"
    assert_reported staged_bytes '8 * MIB'
}

@test "pages that a mount cached do not hide what another node has drained since" {
    bed_up 2 --mode sticky
    SPILLWAY_FLUSH=onclose steps "create out" "interleave 1 0 1M 1" sync "@0 get 1 3M 64K" \
        "interleave 2 0 1M 1" "@0 get 2 3M 64K" close
    assert_reported staged_bytes "8 * MIB"
}

# after_short_size STEP...: the steps follow a write of 4 MiB by two nodes, of which only the first
# has drained, so that its mount has just cached a size of 2 MiB.
after_short_size() {
    rm -f "$REPORT"
    SPILLWAY_FENCE_LIMIT=0 SPILLWAY_FLUSH=onclose steps "${BEFORE[@]}" "interleave 1 0 1M 1" \
        "@0 put 1 0 4K" "@0 get 1 0 1M" barrier "$@"
    (($(reported staged_bytes) >= 4 * MIB))
}

@test "nor does it for a collective read by the other node's ranks" {
    bed_up 2 --mode sticky --rate 20
    local read
    for read in get-all iget-all; do
        BEFORE=("hint romio_cb_read enable" "hint cb_nodes 1" "create $read")
        after_short_size "@0 $read 1 0 1M" "@1 $read 1 1M 1M" "@2 $read 1 2M 1M" "@3 $read 1 3M 1M" close
    done
}

@test "nor after a sync, for a POSIX read" {
    bed_up 2 --mode sticky
    BEFORE=("create out")
    after_short_size sync "@0 fread out 1 4M" barrier close
}

@test "nor after an early close, for a POSIX read or a new open" {
    bed_up 2 --mode sticky
    export SPILLWAY_CLOSE=finalize
    BEFORE=("create posix")
    after_short_size close "@0 fread posix 1 4M"
    BEFORE=("create reader")
    after_short_size close "inspect reader" "@0 get 1 0 4M" close
    BEFORE=("create writer")
    after_short_size close "@0 open writer self" "@0 get 1 0 4M" "@0 close"
}

@test "nor for a read through another handle" {
    bed_up 2 --mode sticky
    BEFORE=("create out" swap "inspect out" swap)
    after_short_size swap "@0 get 1 0 4M" close swap close
}

# Ranks 1 and 2 read each other's blocks, so the ledger shows both drained.
@test "nor does it shorten the size that another handle gives" {
    bed_up 3 --mode sticky
    RANKS=3 SPILLWAY_FLUSH=onclose steps "create out" swap "inspect out" swap "interleave 1 0 1M 1" \
        "@0 put 1 0 4K" barrier swap "@0 size 3M" swap barrier "@1 get 1 2M 1M" "@2 get 1 1M 1M" \
        barrier swap "@0 size 3M" close swap close
    assert_reported staged_bytes '3 * MIB'
}

@test "nor when another handle has cut the file, and it has grown again" {
    bed_up 2 --mode sticky
    BEFORE=("create out" "interleave 2 0 1M 1" "get-all 2 0 4M" swap "open out" "resize 0" close swap)
    after_short_size "@0 get 1 0 4M" close
}

@test "ranks that each open the file alone, through four mounts, write interleaved pieces" {
    bed_up 4 --mode strict
    local job=() i
    for i in {1..5}; do job+=("create out$i self" "segments-alone $i 1000 1000 50" close); done
    RANKS=8 steps "${job[@]}"
    for i in {1..5}; do assert_holds "$BED/brick/out$i" "$i:400000"; done
    assert_staged
    assert_no_ledger "$BED/brick"
}

@test "a node whose mount stalls is silent, and a lone read that needs it names it" {
    bed_up 2 --mode strict
    start_paused_nodes
    SPILLWAY_TIMEOUT=2s start_job "create out" "interleave 1 0 1M 1" "hold written" \
        "@0 ! get 1 3M 1M" "hold tried" "@0 get 1 3M 1M" close
    reach written
    bed_stall 1
    release written
    reach tried
    grep -F "(node 1) has been silent" job.out
    bed_resume 1
    release tried
    finish_job
    assert_holds "$BED/brick/out" 1:4M
}

@test "a drain error is laid at the right host's door" {
    bed_up 3
    # Each node gets a host name, and the daemon of node 1 gets a file size limit.
    # shellcheck disable=SC2016 # the rank's shell expands it
    local as_host='node=${SPILLWAY_SPOOL##*/}
        hostname "host$node"
        spillway pause >/dev/null
        [ "$node" != 1 ] || prlimit --pid $(cat "$SPILLWAY_SPOOL"/*/daemon.lock) --fsize=1073741824:
        exec "$@"'
    run -0 staged 3 unshare --uts sh -ec "$as_host" - "$(program clients/steps)" \
        "create out" "interleave 1 1024M 1M 1" "! close"
    (($(grep -c '^close failed on rank' <<<"$output") == 3))
    [[ $output == *"File too large on host1"* && $output != *host[02]* ]]
    run -1 spillway status "$BED/mnt2/out"
    [[ $output == *host1*"File too large"* ]]
}
