#!/usr/bin/env bats
# A job's limits, and the arguments and hints that work natively.
# bats file_tags=each-mpi

load ../../support/helpers
load ../../support/scenes

# like_native RANKS SCENE: the same output, and the same file.
like_native() {
    local usual
    usual=$(native "$1" "$(program as_native)" "$2" 2>/dev/null)
    mv "$2" native
    equal "$(play "$1" as_native "$2")" "$usual"
    cmp native "$2"
    assert_no_ledger
}

@test "900 files open under a hard limit of 1,024, and the job is told why few are staged" {
    run -0 play 1 as_native hard_limit
    equal "$(warnings 'too many files open')" 1
    assert_staged 8000
    equal $(($(reported staged_bytes) + $(reported direct.unusable))) 900000
}

@test "below the hard limit every file is staged, and the program keeps its descriptors" {
    local usual left
    (($(ulimit -Hn) >= 4096)) || skip "it needs 4,096 descriptors"
    usual=$(native 1 "$(program as_native)" soft_limit)
    left=$(play 1 as_native soft_limit)
    ((left > usual - 64))
    equal "$(reported staged_bytes)" $((100 * 1000 + 1048576))
}

@test "a log may grow past the job's limit on the size of a file" {
    start_daemon
    play 1 as_native within_size_limit
    equal "$(reported staged_bytes)" $((8 * 100 * 1024))
}

@test "a write beyond the job's limit on the size of a file fails by itself" {
    start_daemon
    like_native 2 beyond_size_limit
    equal "$(reported staged_bytes)" 4000
}

@test "a write beyond the file system's largest offset fails by itself" {
    if truncate -s $((1 << 60)) probe; then skip "this file system has room for 1 EiB"; fi
    NODES=2 SPILLWAY_INDEPENDENT=stage like_native 2 beyond_file_system
    rm beyond_file_system "$REPORT"
    like_native 1 beyond_file_system
    equal "$(reported staged_bytes)" 2000
}

@test "MPI judges a part of an etype, and an empty access at a negative offset" {
    like_native 2 odd_arguments
    assert_staged 2000
    rm odd_arguments
    NODES=2 like_native 2 odd_arguments
}

@test "reported hints change nothing when they are passed on, but the program's own do" {
    echo "spool = \"$WORK/site\"; user_spools = \"disable\";
          rules = ({ path = \"*.ruled\"; sync = \"local\"; });" >site.conf
    unset SPILLWAY_SPOOL
    SPILLWAY_CONFIG=$WORK/site.conf run -0 staged 2 "$(program as_native)" reported_hints
    equal "$output" ""
    equal "$(reported staged_bytes)" 4000
}
