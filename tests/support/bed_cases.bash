# What a client's cache or a job's end makes go wrong between two nodes, for `on_bed` with
# RANKS=2. Rank K is on node K, and bytes are checked on the server.
# shellcheck shell=bash

# A job is slow to start in the NFS bed, so these cases share one. Each adds its steps to `job`, and
# to `due` "FILE STAGED-BYTES SEED:LENGTH" for each of its files.

# An NFS client sends whole pages, with its old copy of the other node's pieces.
adjacent_pieces() {
    job+=("create adjacent" "segments-alone 1 1000 1000 64" close)
    due+=("adjacent 0 1:128000")
}

# The same in a drain. Each boundary between the blocks is inside a page, first past the end of the
# file and then among bytes that both nodes have read.
staged_pieces_share_pages() {
    local block=$((MIB + 1000)) size=$((4 * (MIB + 1000)))
    job+=("hint local_cache_flush_flag onclose"
        "create shared-new" "segments 1 $block $block 2" close
        "create shared-old" "@0 put 2 0 $size" barrier "get 2 0 $size" "segments 3 $block $block 2"
        close "hint local_cache_flush_flag immediate")
    due+=("shared-new $size 1:$size" "shared-old $size 3:$size")
}

# The first writer's bytes must not linger in its cache and land last.
overwrite_after_barrier() {
    local i
    for i in {1..6}; do
        job+=("create over$i" "@$((i % 2)) put 1 0 64K" barrier "@$((1 - i % 2)) put 2 0 64K" close)
        due+=("over$i 0 2:64K")
    done
}

read_after_barrier() {
    job+=("create read" "@0 put 1 0 8K" barrier "@1 get 1 0 8K" barrier "@0 put 2 0 16K" barrier
        "@1 size 16K" "@1 get 2 0 16K" close)
    due+=("read 0 2:16K")
}

# Each node reads back a block that its own drain wrote, and that the other has since overwritten.
read_after_drain() {
    job+=("create drained" "interleave 1 0 1M 1" sync "interleave 2 0 1M 1 1" barrier
        "@0 get 2 0 1M" "@1 get 2 1M 1M" close)
    due+=("drained $((2 * MIB)) 2:2M")
}

# Each open makes a ledger where the other node has just seen the last one go.
name_used_again() {
    local i
    for i in {1..6}; do job+=("create again" "interleave $i 0 256K 1" close); done
    due+=("again $((3 * MIB)) 6:512K")
}

# A sieve must read what the other node wrote last, and leave no copy of its holes in the cache.
sieved_pieces() {
    job+=("create sieved" "@0 put 1 0 2M" barrier "get 1 0 2M" "view 0 100" "weave 2 0 8000"
        barrier "weave 2 8000 12 singly" "view 0 100" "weave 2 8012 7988" "view 0"
        "get 2 0 3200000" close
        "create merged" "view 0 100" "weave 1 0 4000 nonblocking" close)
    due+=("sieved 0 2:3200000" "merged 0 1:800000")
}

cache_cases() {
    local job=() due=() line name least content wrong=()
    adjacent_pieces
    staged_pieces_share_pages
    overwrite_after_barrier
    read_after_barrier
    read_after_drain
    name_used_again
    sieved_pieces
    steps "${job[@]}"
    for line in "${due[@]}"; do
        read -r name least content <<<"$line"
        assert_holds "$BED/brick/$name" "$content" || wrong+=("$name has wrong bytes")
        ((least == 0 || $(reported_for "$name" staged_bytes) >= least)) ||
            wrong+=("$name was not staged")
    done
    printf '%s\n' "${wrong[@]}"
    ((${#wrong[@]} == 0))
    # An exchange would have moved the boundaries to the ends of pages.
    (($(reported_for shared-new exchanged_bytes) + $(reported_for shared-old exchanged_bytes) == 0))
    assert_no_ledger "$BED/brick"
}

# status_exits CODE NAME: on node 1.
status_exits() {
    local code=0
    on_node 1 spillway status "${MOUNTS}1/$2" || code=$?
    ((code == $1))
}

# Node 1 has just been told that there is no ledger, and later that there is one.
pending_file_seen_from_afar() {
    NODES=1 on_node 0 start_paused_nodes
    : >"${MOUNTS}0/out"
    status_exits 0 out
    NODES=1 SPILLWAY_CLOSE=detach on_node 0 staged 1 "$(program clients/steps)" "create out" \
        "put-all 1 0 1M" close
    assert_staged "$MIB"
    status_exits 3 out
    status_exits 3 .
    on_node 1 spillway wait "${MOUNTS}1/out"
    status_exits 0 out
    assert_holds "$BED/brick/out" 1:1M
}

owes_two_mib() { { spillway status --json "${MOUNTS}1/owed" || :; } | grep -q '"pending_bytes": *2097152'; }

# A job deletes one file while it is open, renames and syncs another, and is killed with its daemons
# while it owes a third. Only the locks can end the restarts' waits.
job_is_killed() {
    local pid
    export SPILLWAY_TIMEOUT=60min SPILLWAY_FLUSH=onclose
    start_nodes
    start_job "create gone" "interleave 1 0 1M 1" "@1 remove gone" barrier close \
        "create new" "interleave 1 0 1M 1" "@1 rename new synced" barrier sync swap \
        "create owed" "interleave 2 0 1M 1" "hold doom"
    reach doom
    await owes_two_mib
    status_exits 3 synced
    for pid in "${DAEMONS[@]}" "$JOB"; do kill_tree "$pid"; done
    await status_exits 1 synced
    SPILLWAY_SPOOL=$WORK/others steps "open synced" "get 1 0 2M" close "! inspect owed" &>restart.out
    grep "(node 1) is dead, and owes it data" restart.out
    steps "open owed" "get 2 0 2M" close
    assert_holds "$BED/brick/owed" 2:2M
    await assert_no_ledger "$BED/brick"
}
