#!/usr/bin/env bats
# Bad input on the daemon's socket and in its spool is refused and harms no other file, and so is
# what lies beyond the limits of docs/recovery.md.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

# refused CASE TEXT: see tests/programs/tools/bad_client.c.
refused() {
    run -0 "$BUILD/tests/tools/bad_client" "$(folder)" "$1" "$WORK/scratch.$1"
    assert_says "$2"
}

# A job has data pending while the bad input comes. The same daemon must finish it.
begin_bystander() {
    start_paused_nodes
    begin_job create "$FILE" write 1 0 64K hold written write 2 32K 64K close
    reach written
}

finish_bystander() {
    release written
    finish_job
    status_is ".daemon.pid == $DAEMON"
    assert_reported staged_bytes '128 * 1024'
    assert_whole 1:32K 2:64K
}

@test "packets that are not messages are refused" {
    begin_bystander
    refused garbage "EPROTO: not a Spillway message"
    refused cut_short malformed
    refused oversized "65536 bytes is malformed"
    refused unterminated malformed
    refused new_version "speaks protocol 99"
    refused unknown_type "unknown message type 999"
    finish_bystander
}

@test "so are requests that are out of turn or make no sense" {
    begin_bystander
    refused no_hello "must begin with HELLO"
    refused no_handle "needs a handle"
    refused no_descriptors "without its descriptors"
    refused relative_path "EINVAL: the request describes no valid file"
    refused wild_node "EINVAL: the request describes no valid file"
    refused unknown_entry ENOENT
    refused wild_slot "EINVAL: the daemon knows no such log"
    refused wild_segment "EINVAL: that segment is not the log's next"
    finish_bystander
}

@test "a client that never reads is cut off" {
    begin_bystander
    refused deaf ECONNRESET
    finish_bystander
}

@test "the 1,025th handle of a file on a node is refused" {
    (($(ulimit -Hn) >= 4096)) || skip "it needs 4,096 descriptors"
    begin_bystander
    refused too_many_handles "EMFILE: more than 1024 handles"
    finish_bystander
}

@test "files beyond the daemon's limit are written directly" {
    local i steps=()
    # (640 - 600) is below the least number of spare descriptors, which makes 8 files.
    start_paused_nodes prlimit --nofile=640
    for i in {1..10}; do steps+=(create "$FILE$i" write "$i" 0 8K close); done
    SPILLWAY_CLOSE=detach run -0 job "${steps[@]}"
    assert_says "already has 8 files"
    assert_reported staged_bytes '8 * 8192'
    assert_reported direct.unusable '2 * 8192'
    spillway wait pfs
    for i in {1..10}; do assert_holds "$FILE$i" "$i:8K"; done
}

@test "a memory type that nests too deeply is written directly, after what is pending" {
    SPILLWAY_FLUSH=onclose RANKS=1 job create "$FILE" alone 1 0 1K nested 2 512 60 nested 3 0 70 close
    assert_reported staged_bytes '1024 + 61'
    assert_reported direct.memory 71
    assert_whole 3:71 1:441 2:61 1:451
}

@test "strange things in the spool are ignored or held, and links are not followed" {
    strand create "$FILE" write 1 0 64K
    echo precious >precious
    cd "$(folder)"
    echo junk | tee files/notes logs/notes free/notes kept/notes logs/0000000000000001.ffff.0 control
    head -c 100000 /dev/urandom >files/00000000000000a1
    mkfifo files/00000000000000a2 logs/00000000000000a2.0.0
    mkdir files/00000000000000a3 logs/00000000000000a3.0.0 free/directory
    ln -s "$WORK/precious" files/00000000000000a4
    ln -s "$WORK/precious" logs/00000000000000a5.0.0
    ln -s "$WORK/precious" free/0000000000000000.0.0
    cd "$WORK"
    start_nodes
    await verdict_is aborted
    assert_holds "$FILE" 1:64K
    status_is '[.files[] | select(.state == "held")] | length == 4'
    job create "$FILE.2" write 2 0 1M close
    assert_staged "$MIB"
    assert_holds "$FILE.2" 2:1M
    [[ $(<precious) == precious ]]
    grep -q "ignoring notes" daemon.log
}

@test "something else under the ledger's name is left alone, and the file is written directly" {
    local make
    echo precious >precious
    for make in mkdir mkfifo "ln -s ../precious"; do
        $make pfs/.out.spillway
        run -0 job create "$FILE" write 1 0 64K close
        assert_says "is not a ledger"
        assert_holds "$FILE" 1:64K
        rm -d pfs/.out.spillway "$FILE"
    done
    assert_reported direct.unusable '3 * 65536'
    [[ $(<precious) == precious ]]
}
