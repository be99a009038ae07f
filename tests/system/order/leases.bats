#!/usr/bin/env bats
# Independent writes on two nodes, of which ranks 0 and 1 are on the first.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

setup() {
    faults_setup
    export SPILLWAY_FLUSH=onclose SPILLWAY_LEASE_SIZE=64K NODES=2
}

# undrained STEP...: nothing is drained to the file "out" during these steps.
undrained() {
    start_nodes
    start_job "create out" "$@" "hold written" close
    reach written
    (($(total_of_nodes drained_bytes) == 0 && $(total_of_nodes pending_bytes) > 0))
    release written
    finish_job
    assert_reported fences 0
}

# The kernel lists each lock's inode, first byte and last byte.
leases_of() {
    awk -v inode="$(stat -c %i "$1")" '$6 ~ ":" inode "$" && $7 >= 2^32 && $7 < 2^62' /proc/locks | wc -l
}

has_no_leases() { (($(leases_of .out.spillway) == 0)); }

@test "interleaved blocks are staged, read back and sized with no drain, and small writes go between them" {
    undrained "@0 put 1 0 64K" "@2 put 1 64K 64K" "@1 put 1 132K 1M" "@3 put 1 1156K 100K" barrier \
        "size 1256K" "@1 get 1 0 64K" "@2 get 1 1156K 100K" "@0 put 2 128K 2K" "@3 put 2 130K 2K" \
        barrier "get 2 128K 4K" "resize 2M" "size 2M"
    assert_reported leased_bytes $((1252 * 1024))
    assert_reported direct.independent 4096
    assert_holds out 1:128K 2:4K 1:1124K 0:792K
}

@test "by default, pieces under 512 KiB are staged only if the file closes early" {
    local job=("@0 put 1 0 64K" "@2 put 1 64K 511K" "@1 put 1 575K 512K" close)
    unset SPILLWAY_LEASE_SIZE
    steps "create out" "${job[@]}"
    assert_reported leased_bytes $((512 * 1024))
    assert_holds out 1:1087K
    rm "$REPORT"
    SPILLWAY_CLOSE=finalize steps "create early" "${job[@]}"
    assert_reported leased_bytes $((1087 * 1024))
    assert_holds early 1:1087K
}

@test "a run of small writes is staged once it is long enough, and the size is not its lease's" {
    local job=() i
    for ((i = 0; i < 40; i++)); do job+=("@3 put 1 $((i * 4))K 4K"); done
    undrained "${job[@]}" barrier "size 160K" "resize 160K"
    assert_reported leased_bytes $((100 * 1024))
    assert_holds out 1:160K
}

@test "a run of tiny writes is staged after some hundreds, long before it reaches the lease size" {
    local job=() i
    for ((i = 0; i < 600; i++)); do job+=("@3 put 1 $((i * 8)) 8"); done
    undrained "${job[@]}" barrier "size 4800"
    assert_reported leased_bytes $(((600 - 511) * 8))
    assert_holds out 1:4800
}

@test "a small write over its own node's pending bytes is staged too" {
    undrained "@0 put 1 0 1M" barrier "@1 put 2 10 10"
    assert_reported leased_bytes $((MIB + 10))
    assert_holds out 1:10 2:10 1:$((MIB - 20))
}

@test "a read below another node's pending bytes finds zeros, and drains nothing" {
    undrained "@0 put 1 1M 1M" barrier "@2 get 0 0 4K"
}

@test "another node reads and overwrites leased bytes in order, while their writer is outside MPI" {
    steps "create out" "@0 put 1 0 1M" "@0 mark first" "@2 await first" "@2 get 1 0 1M" "@2 put 2 4K 128K" \
        "@2 mark second" "@0 await second" "@0 get 2 4K 128K" "@0 put 3 0 8K" close
    (($(reported leased_bytes) >= MIB && $(reported fences) > 0))
    assert_holds out 3:8K 2:124K 1:892K
}

@test "collective writes and reads, a cut and POSIX calls all come after leased bytes" {
    steps "create out" "@0 put 1 0 8M" "interleave 2 0 1M 1" "@3 put 3 8M 1M" "interleave 4 8M 4K 1" \
        "@1 put 5 9M 1M" "get-all 5 9M 1M" "@2 put 6 10M 1M" "resize 10300K" close \
        "create other" "@0 put 7 0 1M" barrier "@3 fread other 7 1M" close
    assert_reported leased_bytes $((12 * MIB))
    assert_holds out 2:4M 1:4M 4:16K 3:1008K 5:1M 6:60K
}

@test "leases are merged, and released once the node has drained" {
    start_paused_nodes
    SPILLWAY_FLUSH=immediate start_job "create out" "@0 put 1 0 1M" "@1 put 1 1M 1M" "@2 put 1 2M 1M" \
        "hold written" close
    reach written
    (($(leases_of .out.spillway) == 2))
    each_node spillway resume
    await has_no_leases
    release written
    finish_job
}

@test "leases outlive their daemon, and the next one releases them" {
    start_job "create out" "@1 put 1 0 1M" "hold written" "@2 get 1 0 1M" barrier "@1 put 2 1M 1M" sync \
        "hold synced" close
    reach written
    kill -KILL "$(on_node 0 spillway status --json | jq .daemon.pid)"
    release written
    reach synced
    await has_no_leases
    release synced
    finish_job
    assert_reported leased_bytes $((2 * MIB))
    assert_holds out 1:1M 2:1M
}

@test "where locks do not cross nodes, independent writes go directly" {
    rules "remote statfs $WORK/pfs*"
    PRELOAD=$BUILD/tests/preloads/faults.so steps "create $FILE" "@0 put 1 0 1M" "@2 put 1 1M 1M" close
    assert_reported direct.independent $((2 * MIB))
    assert_holds "$FILE" 1:2M
}

notes_write() { [[ $(od -An -td8 -j $((3 * 4096 + 544)) -N 8 .out.spillway) -gt $1 ]]; }

@test "the logs of a node whose leases died with it are held, if others went on writing" {
    local ranks rank died
    start_nodes
    start_job "create out" "@0 put 1 0 1M" "hold written" "@2 await late" "@2 put 2 0 4K" "await never"
    reach written
    release written
    # A launcher that is stopped cannot end the other ranks.
    ranks=$(grep -lzx "SPILLWAY_SPOOL=$SPILLWAY_SPOOL/0" /proc/[0-9]*/environ 2>/dev/null | cut -d/ -f3)
    for rank in $ranks; do
        [[ $(<"/proc/$rank/comm") != steps ]] || kill -STOP "$(ps -o ppid= -p "$rank" | tr -d ' ')"
    done
    kill_tree "${DAEMONS[0]}"
    for rank in $ranks; do kill_tree "$rank"; done
    died=$(date +%s)
    is_later() { (($(date +%s) > died + 3)); }
    await is_later
    mkdir late
    await notes_write $(((died + 3) * 1000000000))
    kill_tree "$JOB"
    run -1 on_node 0 spillway recover
    assert_says "other nodes went on writing"
    assert_holds out 2:4K
}
