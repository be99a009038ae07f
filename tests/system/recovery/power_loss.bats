#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# A node loses power: of its spool, and of what it wrote to the target, only what was fsynced
# remains. tests/programs/preloads/power.c records that.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

setup() {
    faults_setup
    export POWER=$WORK/power SPILLWAY_FLUSH=onclose
    PRELOADS="$FAULTY $BUILD/tests/preloads/power.so"
    mkdir "$POWER"
    [[ $(stat -c %W .) != 0 ]] || skip "this file system does not tell when a file was made"
}

image_of() { echo "$POWER/$(stat -c %i-%.9W "$1")"; }

# lose_spool: this node's spool goes back to its image.
lose_spool() {
    local image
    image=$(image_of "$SPILLWAY_SPOOL")
    rm -r "$SPILLWAY_SPOOL"
    [[ ! -e $image ]] || cp -rL "$image" "$SPILLWAY_SPOOL"
}

# The file server stays up, so names and the ledger's synchronous writes remain.
lose_target() {
    local image
    image=$(image_of "$FILE")
    if [[ -e $image ]]; then
        cp --preserve=timestamps "$image" "$FILE"
    elif [[ -s $FILE ]]; then
        : >"$FILE"
    fi
}

boot() {
    cat /proc/sys/kernel/random/uuid >"$POWER/boot_id"
    start_daemon "$PRELOADS"
}

# A daemon that outlived its ranks would drain, and ranks that outlived it would start another.
cut_power() {
    kill -STOP "$DAEMON" || :
    [[ -z ${JOB-} ]] || kill_tree "$JOB"
    kill_nodes
    lose_spool
    [[ ! -e $FILE ]] || lose_target
    boot
}

has_stopped() { was_hit || is_gone "$JOB"; }

# The file has seed 1 up to a sync, and then seed 2. The power goes at each call of the daemon.
sweep() {
    local n said=0
    "$BUILD/tests/clients/pattern" 1:32K 2:32K >expected
    for ((n = 1; ; n++)); do
        rules
        start_nodes "$PRELOADS"
        rules "stop change $WORK/* $n $n"
        begin_job create "$FILE" write 1 0 32K sync mark synced write 2 32K 32K mark written \
            close mark closed
        await has_stopped
        was_hit || break
        cat "$FAULTS.hits"
        cut_power
        spillway wait || spillway recover --force || :
        if [[ -e synced ]]; then cmp -n 32K expected "$FILE"; fi
        if [[ -e closed ]]; then spillway status "$FILE"; fi
        if [[ -e written ]] && ! cmp -s expected "$FILE"; then
            run ! spillway status "$FILE"
            said=$((said + 1))
        fi
        if [[ -e closed ]]; then cmp expected "$FILE"; fi
        kill_tree "$DAEMON"
        rm -rf synced written closed pfs "$POWER" "$SPILLWAY_SPOOL"
        mkdir pfs "$POWER"
    done
    ((n > 10 && said > 0))
}

@test "at each call of a job: what was synced survives, and a file that lost the rest says so" {
    sweep
}

@test "sync=local: synced bytes drain after the reboot, and the file says that later ones may be lost" {
    start_nodes "$PRELOADS"
    SPILLWAY_SYNC=local begin_job create "$FILE" write 1 0 1M sync write 2 512K 1M hold written
    reach written
    [[ ! -s $FILE ]]
    cut_power
    await_state failed
    assert_holds "$FILE" 1:1M
    run -1 spillway status
    assert_says "went down" "since the last sync"
    assert_marked
}

@test "sync=local: a second sync covers what was added to the same segments" {
    start_nodes "$PRELOADS"
    SPILLWAY_SYNC=local begin_job create "$FILE" write 1 0 8K sync write 2 4K 8K sync hold written
    reach written
    cut_power
    await_state failed
    assert_holds "$FILE" 1:4K 2:8K
}

@test "with no sync the logs are gone, and a reader gets an error" {
    start_nodes "$PRELOADS"
    begin_job create "$FILE" write 1 0 64K hold written
    reach written
    cut_power
    status_is '.files == []'
    SPILLWAY_TIMEOUT=500ms run -1 job inspect "$FILE"
    assert_all_fail inspect MPI_ERR_IO
    assert_says "is dead, and owes it data"
}

# flushed_unasked STEP...: the job's logs are sealed by two fsyncs of their entry, and then the power
# goes. No rank is left to start another daemon.
flushed_unasked() {
    start_paused_nodes "$PRELOADS"
    rules "tear sync */files/* 2 2"
    run job create "$FILE" "$@"
    await is_gone "$DAEMON"
    [[ ! -s $FILE ]]
}

@test "after an early close the logs are flushed unasked, and all of the file survives" {
    SPILLWAY_CLOSE=detach RANKS=1 flushed_unasked write 1 0 1M close
    cut_power
    spillway wait
    assert_whole 1:1M
}

@test "so are a dead job's, and their drain may itself be cut by the loss of power" {
    flushed_unasked write 1 0 64K write 1 128K 64K die
    rules "stop write $FILE 2 2"
    background env "$PRELOADS" spillwayd
    DAEMON=$! DAEMONS=($!)
    await was_hit
    assert_holds "$FILE" 1:64K
    cut_power
    spillway wait
    assert_aborted 1:64K 0:64K 1:64K
}

@test "logs that come back after their file was finished do not touch it again" {
    start_nodes "$PRELOADS"
    SPILLWAY_SYNC=local job create "$FILE" write 1 0 64K sync close
    await is_tidy
    native 2 "$(program fault_job)" open "$FILE" write 2 0 64K close
    kill_nodes
    lose_spool
    run ! is_tidy
    boot
    spillway wait
    assert_whole 2:64K
}

@test "two nodes: one loses power, the other drains, and the ledger names the first" {
    export NODES=2
    start_nodes "$PRELOADS"
    SPILLWAY_SYNC=local begin_job create "$FILE" write 1 0 2M sync write 2 2M 2M hold written
    reach written
    kill -STOP "${DAEMONS[1]}"
    kill_tree "$JOB"
    kill_tree "${DAEMONS[1]}"
    on_node 1 lose_spool
    on_node 0 spillway wait
    on_node 1 boot
    on_node 1 await_state failed
    assert_holds "$FILE" 1:2M 2:1M
    assert_marked
    assert_says "(node 1) lost data"
}
