#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# Writes to one file from several nodes, each of which is a spool. Jobs have four ranks.

load ../../support/helpers
load ../../support/clients

setup() {
    common_setup
    need_mpi
    export NODES=2
}

# The three branches of a collective write

@test "large blocks are logged where they are" {
    for placement in block turn; do
        PLACEMENT=$placement steps "create $placement" "interleave 1 0 1M 2" close
        assert_holds "$placement" 1:8M
    done
    assert_reported nodes '2 * 2'
    assert_reported staged_bytes '16 * MIB'
    assert_reported exchanged_bytes 0
    assert_reported fences 0
    assert_no_ledger
}

# Half of the bytes start on the node that does not own their domain.
assert_exchanged_into_large_writes() {
    assert_holds out "1:$1"
    assert_reported staged_bytes "$1"
    assert_reported exchanged_bytes "$1 / 2"
    assert_reported fences 0
    (($(total_of_nodes target_bytes) == $1))
    (($1 / $(total_of_nodes target_writes) >= MIB))
}

@test "4 KiB blocks are exchanged, and reach the file in writes of 1 MiB or more" {
    start_nodes
    steps "create out" "interleave 1 0 4K 1024" "interleave 1 16M 4K 1024" close
    assert_exchanged_into_large_writes $((32 * MIB))
}

@test "so does an array that is cut into blocks along three axes" {
    start_nodes
    RANKS=8 steps "create out" "cube 1 128" close
    assert_exchanged_into_large_writes $((16 * MIB))
}

@test "a write over another node's pending bytes fences first" {
    start_paused_nodes
    start_job "create out" "interleave 1 0 1M 1" "interleave 2 0 1M 1 2" "hold written" close
    reach written
    assert_holds out 1:4M
    release written
    finish_job
    assert_holds out 2:4M
    assert_reported staged_bytes '8 * MIB'
    (($(reported fences) > 0))
}

@test "exchanged and local writes over each other keep their order, whichever node lags" {
    export NODES=3 RANKS=3
    start_nodes
    for node in 0 1 2; do
        on_node "$node" spillway pause
        steps "hint cb_buffer_size 262144" "create out$node" "interleave 1 0 1M 2" \
            "interleave 2 1M 1K 1024" "interleave 3 2M 1K 256 1" "interleave 4 3M 1M 1 1" close
        assert_holds "out$node" 1:1M 2:1M 3:768K 2:256K 4:3M
        on_node "$node" spillway resume
    done
    assert_reported staged_bytes '3 * (12 * MIB + 768 * 1024)'
}

@test "IOR's layouts cause no fence and no exchange" {
    start_paused_nodes
    local placement layout job=() count=0
    for layout in {segments,segments-in-view}" 1 "{"1M 1M 6","3M 1M 2"}; do
        job+=("create out$((count++))" "$layout" close)
    done
    for placement in block turn; do
        PLACEMENT=$placement steps "${job[@]}"
        for file in out{0..3}; do assert_holds "$file" 1:24M; done
        rm out?
    done
    assert_reported staged_bytes '8 * 24 * MIB'
    assert_reported fences 0
    assert_reported exchanged_bytes 0
}

@test "nor do hundreds of small disjoint writes cause a fence" {
    start_paused_nodes
    for placement in block turn; do
        PLACEMENT=$placement steps "create a" "segments 1 4K 4K 300" close \
            "create b" "segments 2 256K 16K 8" close
        assert_holds a 1:4800K
        assert_holds b 2:8M
        rm a b
    done
    assert_reported staged_bytes '2 * (4800 * 1024 + 8 * MIB)'
    assert_reported fences 0
}

# File domains

@test "each node writes whole domains of its own, and nothing else" {
    export NODES=3 RANKS=6 PLACEMENT=turn
    start_paused_nodes
    start_job "hint striping_unit 1048576" "hint cb_buffer_size 1048576" "create out" \
        "interleave 1 0 4K 128" "interleave 1 3M 4K 128" "hold written" close
    reach written
    on_node 2 spillway resume
    await on_node 2 status_is '.totals.pending_bytes == 0'
    assert_holds out 0:2M 1:1M 0:2M 1:1M
    on_node 0 spillway resume
    await on_node 0 status_is '.totals.pending_bytes == 0'
    assert_holds out 1:1M 0:1M 1:2M 0:1M 1:1M
    release written
    finish_job
    assert_holds out 1:6M
    assert_reported domain_size MIB
    for node in 0 1 2; do (($(on_node "$node" total target_bytes) == 2 * MIB)); done
}

# domain_size_with HINT=VALUE...
domain_size_with() {
    local hint job=()
    for hint; do job+=("hint ${hint/=/ }"); done
    rm -f "$REPORT" out
    steps "${job[@]}" "create out" "interleave 1 0 4K 256" close
    assert_holds out 1:4M
    assert_reported staged_bytes '4 * MIB'
    SIZE=$(reported domain_size)
}

@test "domains follow the striping and buffer hints, else the file system's block size" {
    domain_size_with
    ((SIZE >= MIB && SIZE % $(stat -c %o out) == 0))
    domain_size_with cb_buffer_size=$((2 * MIB))
    ((SIZE == 2 * MIB))
    domain_size_with striping_unit=$((3 * MIB))
    ((SIZE % (3 * MIB) == 0))
    domain_size_with striping_unit=786432 cb_buffer_size=$((2 * MIB))
    ((SIZE % 786432 == 0 && SIZE <= 2 * MIB))
}

# Independent calls

@test "rank 0 alone asks the size, reads and overwrites while the others stay outside MPI" {
    for flush in immediate onclose; do
        SPILLWAY_FLUSH=$flush steps "create $flush" \
            "interleave 1 0 1M 1" "interleave 2 4M 4K 512" \
            "@0 size 12M" "@0 get 1 3M 1M" "@0 put 3 2M 1M" "@0 get 3 2M 1M" "@0 get 2 4M 8M" \
            "@0 put 4 11M 2M" "@0 size 13M" "@0 mark $flush.done" "await $flush.done" close
        assert_holds "$flush" 1:2M 3:1M 1:1M 2:7M 4:2M
    done
    assert_reported staged_bytes '2 * 15 * MIB'
    (($(reported_for onclose fences) > 0))
}

@test "rank 0 alone overwrites pending bytes of another node that it never read" {
    start_paused_nodes
    steps "create out" "interleave 1 0 1M 1" "@0 put 2 3M 4K" "@0 mark done" "await done" close
    assert_holds out 1:3M 2:4K 1:1020K
    assert_reported staged_bytes '4 * MIB'
}

@test "the size, and a read of bytes that are not pending, cause no fence" {
    start_paused_nodes
    steps "create out" "@1 put 1 0 4K" barrier "interleave 2 1M 1M 1" "size 5M" "get 1 0 4K" close
    assert_holds out 1:4K 0:1020K 2:4M
    assert_reported fences 0
}

@test "a direct write between two pending blocks causes no fence, and one into either does" {
    start_paused_nodes
    local blocks=("interleave 1 0 1M 1" "interleave 1 4100K 1M 1")
    steps "create out" "${blocks[@]}" "@0 put 2 4M 4K" close
    assert_holds out 1:4M 2:4K 1:4M
    assert_reported fences 0
    steps "create over" "${blocks[@]}" "@0 put 2 4M 8K" close
    assert_holds over 1:4M 2:8K 1:4092K
    assert_reported fences 1
}

@test "on one node, 800,000 irregular extents that ranks log in turn are merged into large writes" {
    export NODES=1
    start_paused_nodes
    steps "create out" "ragged 1 8 100000" close
    assert_holds out 1:9600000
    assert_reported staged_bytes 9600000
    (($(total target_writes) <= 9))
}

@test "a handle of some nodes hides nothing from one that all of them open later" {
    export NODES=3 RANKS=3 SPILLWAY_FLUSH=onclose
    steps "@0 create out pair" "@1 create out pair" "@0 put-all 1 0 1M" "@1 put-all 1 1M 1M" \
        barrier swap "open out" swap "@0 put-all 2 0 1M" "@1 put-all 2 1M 1M" barrier \
        swap "@2 get 2 0 2M" "@2 put 3 512K 1M" close swap "@0 close" "@1 close"
    assert_holds out 2:512K 3:1M 2:512K
    assert_reported staged_bytes '2 * MIB'
}

@test "two handles of the same nodes leave the first one staged, though the job has more" {
    export NODES=3 RANKS=3
    local step job=()
    for step in "create out pair" swap "inspect out pair" swap; do job+=("@0 $step" "@1 $step"); done
    job+=("@0 put-all 1 0 1M" "@1 put-all 1 1M 1M")
    for step in swap "get-all 1 0 2M" close swap close; do job+=("@0 $step" "@1 $step"); done
    steps "${job[@]}"
    assert_reported staged_bytes '2 * MIB'
}

# independent_writes MODE: 8 MiB in large pieces, and 4 KiB in small ones.
independent_writes() {
    rm -f "$REPORT" out
    steps "hint local_cache_independent $1" "create out" "segments-alone 1 1M 1M 2" \
        "@1 put 2 8M 2K" "@2 put 2 8194K 2K" close
    assert_holds out 1:8M 2:4K
}

@test "independent=auto stages independent writes on one node, and large ones on several" {
    independent_writes auto
    assert_reported leased_bytes '8 * MIB'
    assert_reported direct.independent 4096
    NODES=1 independent_writes auto
    assert_reported staged_bytes '8 * MIB + 4096'
}

@test "independent=stage stages the large ones on several nodes too" {
    independent_writes stage
    assert_reported staged_bytes '8 * MIB'
    assert_reported direct.independent 4096
}

@test "independent=stage keeps the order of writes that a sync and a barrier separate" {
    start_paused_nodes
    steps "hint local_cache_independent stage" "create out" "@3 put 1 0 2M" sync barrier sync \
        "@0 get 1 0 2M" "@0 put 2 0 1M" sync barrier sync "get 2 0 1M" "size 2M" close
    assert_holds out 2:1M 1:1M
    assert_reported staged_bytes '3 * MIB'
}

@test "independent=direct stages none, even on one node" {
    NODES=1 independent_writes direct
    assert_reported staged_bytes 0
    assert_reported direct.independent '8 * MIB + 4096'
}

# Thirty collective writes, each of which rank 0 reads at once.
# Half of what is read lies in the other node's file domain.
write_and_read_loop() {
    local i job=("hint cb_buffer_size 32768" "create out")
    for ((i = 0; i < 30; i++)); do
        job+=("interleave 1 $((i * 64))K 4K 4" "@0 get 1 $((i * 64))K 64K")
    done
    LOOP=("${job[@]}" close)
}

@test "a file that fences too often stops staging, and the summary says so" {
    write_and_read_loop
    SPILLWAY_FLUSH=onclose run -0 spillway run --fence_limit=1 "$(mpi_variable MPIEXEC)" -n 2 \
        "$ROOT/tests/support/as-node" 2 block '' "$(program clients/steps)" "${LOOP[@]/4K 4/4K 8}" </dev/null
    assert_holds out 1:1920K
    [[ $output == *fence* ]]
}

@test "fence_limit says when a file stops staging" {
    write_and_read_loop
    export SPILLWAY_FLUSH=onclose
    SPILLWAY_FENCE_LIMIT=1 steps "${LOOP[@]}"
    assert_holds out 1:1920K
    assert_staged
    (($(reported direct.fences) > 0))
    (($(reported staged_bytes) + $(reported direct.fences) == 1920 * 1024))
    rm out "$REPORT"
    SPILLWAY_FENCE_LIMIT=0 steps "${LOOP[@]}"
    assert_holds out 1:1920K
    assert_reported staged_bytes '1920 * 1024'
}

@test "ranks that each open the file alone, on two nodes, write interleaved pieces" {
    for placement in block turn; do
        PLACEMENT=$placement steps "create $placement self" "segments-alone 1 1000 1000 200" close \
            barrier "create $placement.view self" "interleave 2 0 1000 200" close
        assert_holds "$placement" 1:800000
        assert_holds "$placement.view" 2:800000
    done
    assert_staged
    assert_no_ledger
}

# One decision for the file

@test "when one rank disables the cache, nobody stages" {
    run -0 steps "@3 hint local_cache disable" "create out" "show local_cache" \
        "interleave 1 0 4K 64" close
    (($(grep -c '^local_cache=disable$' <<<"$output") == 4))
    assert_holds out 1:1M
    assert_reported staged_bytes 0
    assert_no_ledger
}

@test "ranks that disagree on other settings all end up with the same" {
    local keys=(local_cache_{close,sync,independent,flush_flag,fence_limit})
    run -0 steps "@1 hint local_cache_close finalize" "@2 hint local_cache_sync local" \
        "@3 hint local_cache_independent stage" "@0 hint local_cache_flush_flag onclose" \
        "@2 hint local_cache_fence_limit 1" "create out" "${keys[@]/#/show }" \
        "interleave 1 0 4K 64" "get 1 0 1M" barrier "interleave 2 0 4K 64 1" sync close
    for key in "${keys[@]}"; do
        [[ $(grep "^$key=." <<<"$output" | sort | uniq -c) =~ ^\ *4\ [a-z_]+=[a-z_0-9]+$ ]]
    done
    assert_holds out 2:1M
    assert_staged "$MIB"
    assert_no_ledger
}

@test "when one node's spool is unusable, all write directly after one warning" {
    mkdir -p "$SPILLWAY_SPOOL"
    for node in 0 1; do
        kill_daemons "$SPILLWAY_SPOOL"
        rm -rf "${SPILLWAY_SPOOL:?}"/* "$REPORT" out
        touch "$SPILLWAY_SPOOL/$node"
        run -0 steps "create out" "interleave 1 0 4K 64" close
        (($(grep -c '^spillway: ' <<<"$output") == 1))
        [[ $output == *"$SPILLWAY_SPOOL/$node"* ]]
        assert_holds out 1:1M
        assert_reported staged_bytes 0
        assert_reported direct.unusable MIB
        assert_no_ledger
    done
}

@test "when one node's daemon does not answer at the open, all write directly" {
    start_nodes
    kill -STOP "${DAEMONS[1]}"
    SPILLWAY_TIMEOUT=1s run -0 steps "create out" "interleave 1 0 4K 64" close
    (($(grep -c '^spillway: ' <<<"$output") == 1))
    assert_holds out 1:1M
    assert_reported direct.unusable MIB
    assert_no_ledger
}
