#!/usr/bin/env bats
# Every family of MPI_File_* calls, made while bytes are pending. The programs check the results,
# and that the bytes were pending; the report then shows which way each byte went.
# bats file_tags=each-mpi

load ../../support/helpers
load ../../support/scenes

@test "every form of write is staged, or forwarded behind what is pending" {
    play 3 forms writes
    run -0 jq -rs 'group_by(.path)[] | [(.[0].path | split("/")[-1]), (map(.staged_bytes) | add),
        (map(.direct.shared_pointer // 0) | add)] | join(" ")' "$REPORT"
    ((${#lines[@]} == 14 || ${#lines[@]} == 28))
    local line
    for line in "${lines[@]}"; do
        case $line in
        *shared*) equal "$line" "${line%% *} 9000 9000" ;;
        *) equal "$line" "${line%% *} 18000 0" ;;
        esac
    done
    assert_no_ledger
}

@test "whatever follows an ordered write finds the shared pointer where it would be natively" {
    NODES=2 play 3 forms race_after_ordered calls_after_ordered
    equal "$(reported_for race_after_ordered staged_bytes)" $((2 * 3 * 8))
    assert_no_ledger
}

@test "on one node too, and each open of a file has a shared pointer of its own" {
    play 3 forms race_after_ordered pointers_of_two_opens
    equal "$(reported_for pointers_of_two_opens staged_bytes)" $((3 * 4))
    assert_no_ledger
}

@test "ordered writes are staged, and share their pointer with MPI, on one node and on two" {
    for nodes in 1 2; do
        rm -f ordered "$REPORT"
        NODES=$nodes play 3 forms ordered
        equal "$(reported staged_bytes) $(reported direct.shared_pointer)" "12000 1000"
    done
}

@test "every form of read sees the pending bytes of other ranks" {
    play 3 forms reads
    assert_staged $((14 * 9000))
}

@test "reads and writes of all forms share the individual pointer" {
    play 2 forms mixed
    assert_staged
}

@test "nonblocking writes mix with other requests, and need no other rank" {
    play 3 forms requests staggered
    equal "$(reported staged_bytes)" $((65 * 3000))
}

@test "size, seek, position and the getters count pending bytes without a fence" {
    play 3 file_state seek getters
    equal "$(reported staged_bytes)" 9000
    equal "$(reported fences)" 0
}

@test "the shared pointer and a short read find the end of the pending bytes" {
    play 3 file_state seek_shared short_read
}

@test "set_size and preallocate come after the pending bytes" {
    play 3 file_state set_size preallocate
    equal "$(reported staged_bytes)" 15000
}

@test "atomic mode and external32 drain and forward, and staging then resumes" {
    play 3 file_state atomic external32
    equal "$(reported_for atomic direct.atomic)" 3000
    equal "$(reported_for external32 direct.datarep)" 24
    equal "$(reported staged_bytes)" 12000
}

@test "append and sequential modes" {
    play 3 file_state append sequential
    equal "$(reported_for append staged_bytes)" 9000
}

@test "delete-on-close and MPI_File_delete leave nothing behind" {
    play 3 file_state delete_on_close delete
    assert_no_ledger
    status_is '.totals.pending_bytes == 0 and all(.files[]; .state == "done")'
}

@test "set_info reaches MPI, and get_info stays true" { play 2 file_state set_info; }

@test "bad counts, types, offsets and views fail with the standard's class, through the handler" {
    play 1 bad_arguments transfers offsets views
}

@test "calls that the mode or a split collective forbids fail, through the handler" {
    play 1 bad_arguments modes splits
}

@test "failed opens reach the default handler, which files inherit" {
    run -0 play 1 bad_arguments no_file
    equal "$(warnings)" 0
    assert_no_ledger
}

@test "MPI_ERRORS_ARE_FATAL ends the job at the bad call, and earlier writes still arrive" {
    run ! play 1 bad_arguments fatal
    [[ -e before && ! -e after ]]
    await size_is fatal 1000
}

@test "datatypes may be freed early, and may address from MPI_BOTTOM" {
    play 2 extremes freed_types bottom
    equal "$(reported staged_bytes)" $((2 * 11 * 4096))
}

@test "a buffer that is not host memory is handed to MPI unread" {
    local usual
    usual=$(native 1 "$(program extremes)" device 2>/dev/null)
    rm device
    equal "$(play 1 extremes device)" "$usual"
    equal "$(reported staged_bytes)" $((2 * 4096))
}
