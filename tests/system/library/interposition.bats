#!/usr/bin/env bats
# How calls reach the library: from Fortran, a late MPI or another tool, and under other MPIs.
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# bats file_tags=each-mpi

load ../../support/helpers
load ../../support/scenes

SHARE=$((4 * 65536))
MOCKS=$BUILD/tests/mocks

# The shared library that the test programs get MPI from.
mpi_library() { ldd "$(program segments)" | awk '$1 ~ /^libmpi(ch)?\.so/ { print $3 }'; }

# exports LIBRARY REGEX
exports() { nm -D --defined-only --extern-only "$1" | awk '{ print $3 }' | grep -E "$2" | sort; }

@test "the table lists every MPI_File_ function that this MPI exports" {
    exports "$(mpi_library)" '^MPI_File_' >theirs
    grep -qx MPI_File_write_all theirs
    grep -oE '\bX\(File_\w+' "$ROOT/interpose/mpi/calls.h" | sed 's/^X(/MPI_/' | sort -u >listed
    equal "$(comm -23 theirs listed)" ""
}

@test "the library exports both names of each call that it takes, and needs no MPI" {
    local library=$BUILD/lib/libspillway.so
    exports "$library" '^MPI_' >plain
    grep -qx MPI_File_write_all_c plain
    equal "$(exports "$library" '^PMPI_' | sed 's/^P//')" "$(<plain)"
    run -0 ldd -r "$library"
    [[ $output != *libmpi* && $output != *undefined* ]]
}

fortran() {
    [[ -x $(program "fortran_$1") ]] || skip "no Fortran compiler here builds this binding"
    staged 2 "$(program "fortran_$1")"
    equal "$(reported staged_bytes)" 8000
    equal "$(od -An -v -td4 -w4 data | tr -d ' ')" "$(seq 2000)"
    assert_no_ledger
}

@test "Fortran with mpif.h" { fortran include; }
@test "Fortran with use mpi" { fortran module; }
@test "Fortran with use mpi_f08" { fortran f08; }

@test "an MPI that is loaded late, outside the global scope" {
    run -0 staged 2 "$MOCKS/load_late" "$(program segments.so)" data
    equal "$output" ""
    equal "$(reported staged_bytes)" $((2 * SHARE))
}

@test "an unknown MPI passes through, with one warning" {
    run -0 env LD_PRELOAD="$BUILD/lib/libspillway.so" "$MOCKS/strange_program" first second
    equal "${#lines[@]}" 1
    equal "$(warnings)" 1
    equal "$(cat first second)" hellohello
    [[ ! -e $SPILLWAY_SPOOL ]]
}

@test "an MPICH without the large-count functions of MPI 4 is staged" {
    [[ $MPI == mpich ]] || skip "only MPICH has versions with and without them"
    local newer='^P?MPI_(.*_c|Session_.*|Info_get_string|Info_create_env|Isendrecv.*)$' copy
    mkdir older
    copy=older/$(basename "$(mpi_library)")
    cp "$(mpi_library)" "$copy"
    "$MOCKS/hide_symbols" "$copy" "$newer"
    equal "$(exports "$copy" "$newer")" ""
    export LD_LIBRARY_PATH=$WORK/older
    equal "$(mpi_library)" "$WORK/$copy"

    LD_BIND_NOW=1 run -0 segments 2 -r data
    equal "$output" ""
    equal "$(reported staged_bytes)" $((2 * SHARE))
}

# Once each: a call that came round twice would spoil the tool's figures.
tool_saw_the_program() {
    equal "$(grep '^tool saw' <<<"$output" | LC_ALL=C sort | uniq -c | awk '{ print $4, $1 }' | xargs)" \
        "MPI_File_close 2 MPI_File_open 2 MPI_File_read_all 1 MPI_File_write_all 4 MPI_Finalize 1"
}

# beside_tool PRELOAD_FIRST|PRELOAD KIND
beside_tool() {
    local "$1=$(program "tool_$2.so")"
    run -0 segments 1 data
    tool_saw_the_program
}

@test "a tool before the library that imports PMPI_ names sees its calls, and they are staged" {
    beside_tool PRELOAD_FIRST IMPORT
    equal "$(warnings) $(reported staged_bytes)" "0 $SHARE"
}

@test "a tool before the library that looks up the next PMPI_ name does too" {
    beside_tool PRELOAD_FIRST DLSYM
    equal "$(warnings) $(reported staged_bytes)" "0 $SHARE"
}

@test "a tool after the library that imports PMPI_ names does too" {
    beside_tool PRELOAD IMPORT
    equal "$(warnings) $(reported staged_bytes)" "0 $SHARE"
}

@test "the library steps aside, with one warning, for a tool after it that would bypass it" {
    beside_tool PRELOAD DLSYM
    equal "$(warnings)" 1
    equal "$(warnings tool_DLSYM.so)" 1
    [[ ! -e $SPILLWAY_SPOOL ]]
}

@test "and for one whose use of PMPI_ names hides that it would" {
    beside_tool PRELOAD ALIAS
    equal "$(warnings) $(warnings tool_ALIAS.so)" "1 1"
    [[ ! -e $SPILLWAY_SPOOL ]]
}

@test "a tool like Darshan sees its calls, and they are staged: before, after, and linked in" {
    beside_tool PRELOAD_FIRST POINTER
    equal "$(warnings) $(reported staged_bytes)" "0 $SHARE"
    rm data
    beside_tool PRELOAD POINTER
    equal "$(warnings) $(reported staged_bytes)" "0 $((2 * SHARE))"
    rm data
    run -0 staged 1 "$(program segments_with_tool)" data
    tool_saw_the_program
    equal "$(warnings) $(reported staged_bytes)" "0 $((3 * SHARE))"
}

@test "a tool like Darshan after the library sees the PMPI_ calls of Fortran" {
    [[ -x $(program fortran_f08) ]] || skip "no Fortran compiler here builds this binding"
    PRELOAD=$(program tool_POINTER.so) run -0 staged 2 "$(program fortran_f08)"
    equal "$(warnings) $(reported staged_bytes)" "0 8000"
    equal "$(grep -c 'tool saw MPI_File_open' <<<"$output")" 2
}

@test "an allocator that lacks aligned_alloc serves the job and the command" {
    local allocator=$BUILD/tests/preloads/allocator.so
    start_daemon
    spillway pause
    SPILLWAY_CLOSE=detach PRELOAD_FIRST=$allocator staged 2 "$(program copy_in)" "$allocator" data
    assert_staged "$(stat -c %s "$allocator")"
    LD_PRELOAD=$allocator spillway wait data
    cmp "$allocator" data
    run -0 nm -Du "$BUILD"/{bin/*,lib/*.so,lib/spillway/*.so}
    [[ $output == *' calloc'* && $output != *aligned_alloc* ]]
}
