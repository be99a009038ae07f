#!/usr/bin/env bats
# Several handles, threads, child processes, and the many ways of naming a file.
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# bats file_tags=each-mpi

load ../../support/helpers
load ../../support/scenes

SHARE=$((4 * 65536))

@test "two writing handles see and overwrite each other's pending bytes" {
    play 2 handles two_writers self_writers other_name
    equal "$(reported staged_bytes)" $((3 * 14000))
    assert_no_ledger
}

@test "a read-only handle sees pending bytes, whether opened before or after the writer" {
    play 2 handles reader_before reader_after other_process
    equal "$(reported staged_bytes)" $((6000 + 8000 + 3000))
    assert_no_ledger
}

@test "a cache = disable handle opened after the writer stays in order with it" {
    play 2 handles uncached_after
    assert_staged 2000
}

@test "a cache = disable handle opened before the writer stays in order with it" {
    play 2 handles uncached_before
    equal "$(reported direct.disabled)" 4000
}

@test "one handle's resize, append and close reckon with the other's pending bytes" {
    play 2 handles close_and_cut append
    equal "$(reported staged_bytes)" 6000
    assert_no_ledger
}

@test "twenty files open at once are kept apart" { play 2 handles many_files; }

# take_turns CACHE JOB JOB: the second job has that setting, and the jobs open in this order.
take_turns() {
    background play 2 handles first_job
    local first=$!
    SPILLWAY_CACHE=$1 background play 2 handles second_job
    local second=$! job
    for job in "$2" "$3"; do
        go_on "$job-open"
        reached "$job-write"
    done
    go_on first-write
    reached first-rewrite
    go_on second-write
    reached second-close
    go_on first-rewrite
    reached first-close
    go_on second-close first-close
    wait "$first"
    wait "$second"
    assert_no_ledger
}

@test "two jobs with one file open see and overwrite each other's pending bytes" {
    take_turns enable first second
    equal "$(reported staged_bytes)" 10000
}

@test "so does a cache = disable job that opens the file second" {
    take_turns disable first second
    assert_staged 4000
}

@test "so does a cache = disable job that opens the file first" {
    take_turns disable second first
    equal "$(reported direct.disabled)" 4000
}

@test "threads share a handle, and open and close others, at MPI_THREAD_MULTIPLE" {
    SPILLWAY_FENCE_LIMIT=0 staged 2 "$(program threads)"
    equal "$(reported staged_bytes)" $((2 * 4 * 3000 * (2 * 100 + 3)))
    assert_no_ledger
}

@test "fork and system leave an open file alone" {
    play 2 guest children
    equal "$(jq -s 'map(select(.staged_bytes > 0)) | length' "$REPORT")" 1
    assert_no_ledger
}

@test "a program that ignores SIGCHLD can start the daemon" { play 1 guest ignoring_children; }

@test "the library starts no thread, and leaves signals, children and messages alone" {
    play 2 guest quiet
}

@test "a file that is never closed is complete after MPI_Finalize" {
    play 2 guest never_closed
    await assert_no_ledger
}

@test "a close from inside MPI_Finalize waits, even under close = detach" {
    SPILLWAY_CLOSE=detach play 2 guest in_finalize
    assert_no_ledger
}

sessions() {
    run -0 native 1 "$(program sessions)" "$1"
    [[ $output != unsupported ]] || skip "this MPI cannot open a file in that way, even natively"
    rm data
    run -0 play 2 sessions "$1"
    equal "$output" ""
    equal "$(reported staged_bytes)" 4000
}

@test "a file on a communicator of the Sessions model is staged" { sessions mixed; }

@test "a program that uses only the Sessions model is staged, and its close waits" {
    SPILLWAY_CLOSE=finalize sessions alone
}

@test "a relative name keeps its meaning after chdir" {
    play 2 guest chdir
    assert_no_ledger
}

@test "names with spaces, quotes, newlines, other scripts or 255 bytes" {
    local long name
    long=$(printf 'n%.0s' {1..254})
    local names=(' two  spaces ' 'a"b\c%s' $'new\nline' 'données' .hidden "${long}a" "${long}b")
    # Open MPI 4.1's other shared-pointer components overflow a buffer on so long a name.
    export OMPI_MCA_sharedfp=individual
    native 1 "$(program segments)" expected
    segments 1 "${names[@]}"
    for name in "${names[@]}"; do cmp "$name" expected; done
    equal "$(reported staged_bytes)" $((${#names[@]} * SHARE))
    assert_no_ledger
}

# What a colon means is up to the MPI, so the same names are tried without Spillway.
@test "prefixes and colons name the file that MPI opens" {
    local name wrote=0
    for name in ufs:data ufs:12:30.bin 12:30.bin; do
        mkdir "$WORK"/{native,staged}-"$name"
        cd "$WORK/native-$name"
        run native 1 "$(program segments)" "$name"
        cd "$WORK/staged-$name"
        if ((status == 0)); then wrote=$((wrote + SHARE)); fi
        run "-$status" segments 1 "$name"
        diff -r "../native-$name" .
    done
    equal "$(reported staged_bytes)" "$wrote"
    assert_staged $((2 * SHARE))
}

@test "a symbolic link is followed, and the ledger lies beside the real file" {
    mkdir real
    ln -s real/data link
    SPILLWAY_FLUSH=onclose background segments 2 -p link
    local job=$!
    reached written
    [[ -e real/.data.spillway && ! -e .link.spillway ]]
    size_is real/data 0
    go_on written closed
    wait "$job"
    [[ -L link ]]
    assert_no_ledger
}

@test "a file with several hard links is written directly, and the job is told once" {
    touch data
    ln data twin
    run -0 segments 2 data
    equal "$(warnings 'hard link')" 1
    equal "$(reported direct.unusable)" $((2 * SHARE))
    equal "$(reported staged_bytes)" 0
    size_is twin $((2 * SHARE))
}
