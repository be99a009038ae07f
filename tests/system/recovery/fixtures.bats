#!/usr/bin/env bats
# What a released version has stored must stay readable. See fixtures/make-fixture.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

V1=$ROOT/tests/fixtures/v1

@test "version 1: the daemon takes up an entry from its progress, and drains its segments" {
    tar -xzf "$V1/state.tar.gz" --no-same-owner
    mkdir spool
    mv folder "$(folder)"
    chmod 700 "$(folder)"
    start_nodes
    file_is '.path == "/tmp/spillway-fixture/pfs/out" and .job == "1234" and .lost == []'
    file_is '.staged_bytes == 4608 and .pending_bytes == 2560'

    spillway recover --to undrained /tmp/spillway-fixture/pfs/out
    assert_holds undrained 0:1K 2:1K 3:512 2:512
    assert_holds "$FILE" 1:2K
}

@test "version 1: a ledger says who owes what" {
    tar -xzf "$V1/state.tar.gz" --no-same-owner
    run -3 spillway status "$FILE"
    assert_says "job 1234" "node 0 (node1): draining, 2.5 KiB pending"
}

@test "version 1: a configuration sets the daemon's limits, and which files are staged" {
    export SPILLWAY_CONFIG=$V1/spillway.conf
    start_nodes
    status_is '.daemon | .capacity_bytes == 1610612736 and .bandwidth == 200000000'
    run -0 job create "$FILE" write 1 0 8K close create outside write 1 0 4K close
    [[ -z $output ]]
    assert_reported staged_bytes 8192
    assert_reported direct.disabled 4096
}

@test "version 1 of the annexes: a ledger has two names, and knows that it is a copy" {
    tar -xzf "$ROOT/tests/fixtures/v1-annex/state.tar.gz" --no-same-owner
    [[ $(stat -c %h pfs/.out.spillway) == 2 ]]
    run -1 spillway status "$FILE"
    assert_says "job 1234" "a copy of a file that was not complete" "node 0 (node1): draining"
}

@test "version 1 of leases: the pages with their notes are read, and the logs drain" {
    tar -xzf "$ROOT/tests/fixtures/v1-lease/leases.tar.gz" --no-same-owner
    grep -q SPWQ pfs/.out.spillway
    grep -q SPWZ pfs/.out.spillway
    run -1 spillway status "$FILE"
    assert_says "node 0 (node1): open, 2.0 KiB pending"
    mkdir spool
    mv folder "$(folder)"
    chmod 700 "$(folder)"
    start_nodes
    # It is from another boot, and was still open.
    run -1 spillway recover --to undrained /tmp/spillway-fixture/two/pfs/out
    assert_holds undrained 1:2K
}

@test "version 1 of cessions: the bytes that were ceded are left out" {
    tar -xzf "$ROOT/tests/fixtures/v1-cession/cessions.tar.gz" --no-same-owner
    mkdir spool
    mv folder "$(folder)"
    chmod 700 "$(folder)"
    start_nodes
    run -1 spillway recover --to undrained /tmp/spillway-fixture/three/pfs/out
    assert_holds undrained 1:1K 0:1K 1:1K
}

@test "version 1 of a plan: its markers lead to it, and it says what it would have done" {
    tar -xzf "$ROOT/tests/fixtures/v1-plan/state.tar.gz" --no-same-owner
    run -0 job inspect pfs/old close
    assert_says "the rename of new to final (and 1 more) was deferred, and is not done"
    [[ -e pfs/new && -z $(find pfs -name '*-next' -o -name '*-plan') ]]
}
