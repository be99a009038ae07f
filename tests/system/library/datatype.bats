#!/usr/bin/env bats
# The datatype decoder and the layout walker, against each real MPI.
# bats file_tags=each-mpi

load ../../support/helpers

setup() {
    common_setup
    need_mpi
}

@test "random datatypes select the bytes that the standard and MPI_Pack say" {
    native 1 "$(program datatype)" random "${DATATYPE_SEED:-1}" "${DATATYPE_SEEDS:-10000}"
}

@test "regular datatypes come out as one strided run" {
    native 1 "$(program datatype)" folding
}

@test "10^8 blocks take constant memory, and sizes past 4 GiB are right" {
    native 1 "$(program datatype)" huge
}

@test "nesting is limited only by the levels that add something" {
    native 1 "$(program datatype)" nesting
}

@test "a reused handle never gets a freed type's layout" {
    native 1 "$(program datatype)" caching
}

@test "freeing a type frees its layout" {
    native 1 "$(program datatype)" leaks
}

@test "threads may decode one type at once" {
    native 1 "$(program datatype)" threads
}

@test "datatypes are decoded in the Sessions model" {
    run native 1 "$(program datatype)" sessions
    if ((status == 77)); then skip "this $MPI has no Sessions model"; fi
    ((status == 0))
}
