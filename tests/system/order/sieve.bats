#!/usr/bin/env bats
# Independent and nonblocking writes in fine pieces on two nodes. Rank K is on node K.
# bats file_tags=each-mpi

load ../../support/helpers
load ../../support/clients
load ../../support/faults

setup() {
    faults_setup
    export NODES=2 RANKS=2 PRELOAD=${FAULTY#*=}
    start_nodes
    rules "trace write $FILE"
}

# The ranks' own; the daemons are not traced.
writes() { wc -l <"$FAULTS.writes"; }

@test "interleaved fine pieces take one write for each rank and window" {
    steps "create $FILE" "view 0 256" "weave 1 0 6144" close
    assert_holds "$FILE" 1:3M
    (($(writes) == 6))
    assert_reported direct.independent '3 * MIB'
    assert_no_ledger
}

@test "so do pieces that are longer than lease_size, but too fine for a lease each" {
    SPILLWAY_LEASE_SIZE=1 steps "create $FILE" "view 0 256" "weave 1 0 6144" close
    assert_holds "$FILE" 1:3M
    (($(writes) == 6))
}

@test "so do those of a nonblocking collective write, or fewer" {
    steps "create $FILE" "view 0 256" "weave 1 0 6144 nonblocking" "view 0" "get 1 0 3M" close
    assert_holds "$FILE" 1:3M
    (($(writes) <= 6))
    assert_reported direct.independent '3 * MIB'
}

@test "a sieve leaves the holes that it never wrote as zeros, and the size at its last piece" {
    steps "create $FILE" "view 1000 100" "@1 weave 1 0 3000" close
    # shellcheck disable=SC2046 # a list of stretches
    assert_holds "$FILE" 0:1000 $(printf '0:100 1:100 %.0s' {1..3000})
    (($(writes) == 1))
}

# Rank 0 has read its window, and stalls before it writes it back. Meanwhile rank 1 takes the steps,
# and soon says that it waits, since the clocks run fast.
during_a_sieve() {
    export PRELOAD=$PRELOAD:$BUILD/tests/preloads/hasty.so SPILLWAY_TIMEOUT=60min
    rules "stall write $FILE 1 1"
    start_job "create $FILE" "view 0 256" "@0 weave 1 0 1024" "@1 await go" "$@" close
    await was_hit
    mkdir go
    await grep -q "waiting in MPI_File_write_at for a lock" job.out
    rules
    finish_job
    assert_holds "$FILE" 1:512K
}

@test "a sieve does not undo another rank's sieve" {
    during_a_sieve "@1 weave 1 0 1024"
}

@test "nor its exact writes" {
    during_a_sieve "@1 weave 1 0 1024 singly"
}

@test "nor those of another open" {
    during_a_sieve "@1 swap" "@1 open $FILE self" "@1 put 1 0 512K" "@1 close" "@1 swap"
    assert_reported direct.shared '512 * 1024'
}

@test "a rank that writes piece by piece bans sieves, and keeps nobody waiting" {
    steps "create $FILE" "view 0 256" "@1 weave 1 0 100 singly" barrier "@0 weave 1 0 100" barrier \
        "@1 weave 1 100 100" barrier "@0 weave 1 100 100" close
    assert_holds "$FILE" 1:100K
    (($(writes) == 100 + 100 + 1 + 1))
}

@test "a sieve drains what is pending in its holes, and a later collective write lands over it" {
    each_node spillway pause
    steps "create $FILE" "view 0 256" "weave 1 0 2048 all" "@1 weave 2 0 2048" "@0 weave 2 0 1024" \
        "weave 3 1024 1024 all" "@0 weave 3 1024 512" close
    assert_holds "$FILE" 2:512K 3:512K
    assert_reported staged_bytes '3 * MIB / 2'
    (($(writes) == 3))
}

@test "pieces are exact without locks, if a hint says so, or if the file cannot be read" {
    local job=("create $FILE" "view 0 256" "weave 1 0 100" close) way
    for way in "remote statfs $FILE" "hint romio_ds_write disable" "EIO read $FILE"; do
        rm -f "$FILE"
        if [[ $way == hint* ]]; then
            rules "trace write $FILE"
            steps "$way" "${job[@]}"
        else
            rules "trace write $FILE" "$way"
            steps "${job[@]}"
        fi
        assert_holds "$FILE" 1:50K
        (($(writes) == 200))
    done
}

@test "a sieve that cannot write fails its call, and frees its lock" {
    rules "ENOSPC write $FILE 1 1"
    run -0 steps "create $FILE" "view 0 256" "@0 ! weave 1 0 100" barrier "weave 2 0 100" close
    assert_says "weave failed on rank 0: MPI_ERR_NO_SPACE"
    assert_holds "$FILE" 2:50K
}
