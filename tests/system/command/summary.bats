#!/usr/bin/env bats
# What the summary of `spillway run` says besides MPI-IO's bytes. cli.bats has those.
# bats file_tags=each-mpi

load ../../support/helpers

# summed_up STEP...: two ranks under `spillway run`.
summed_up() {
    LD_PRELOAD=$BUILD/tests/preloads/yield.so timeout 100 spillway run "$(mpi_variable MPIEXEC)" -n 2 \
        "$(program clients/steps)" "$@" </dev/null
}

@test "a job that uses no MPI-IO is told how much it wrote by other means" {
    run -0 summed_up "@0 fwrite a 1 3M" "@1 fwrite b 1 2M"
    [[ ${lines[0]} == 'spillway: nothing staged'* ]]
    [[ ${lines[1]} == 'spillway: 2 ranks wrote about 5.0 MiB outside MPI-IO'* ]]
    run -0 spillway run sh -c 'head -c 3M /dev/zero >c'
    [[ ${lines[1]} == 'spillway: the command wrote about 3.0 MiB outside MPI-IO'* ]]
}

@test "neither the logs, nor direct writes, nor MPI's start count as written outside MPI-IO" {
    local job=("create out" "segments 1 4M 1M 1" "segments 2 2M 4K 1" close)
    for cache in enable disable; do
        SPILLWAY_CACHE=$cache run -0 summed_up "${job[@]}"
        [[ $output == *'12.0 MiB '* && $output != *outside* ]]
        SPILLWAY_CACHE=$cache run -0 summed_up "${job[@]}" "@1 fwrite a 1 3M"
        [[ $output =~ wrote\ about\ 3\.[01]\ MiB\ outside ]]
    done
    assert_staged $((24 << 20))
}

@test "a rank that writes for the others, as an aggregator, has written nothing outside MPI-IO" {
    unset SPILLWAY_REPORT
    run -0 native 2 spillway run --cache=disable "$(program clients/steps)" "create out" \
        "interleave 1 0 4K 1024" close
    [[ $output == *'4.0 MiB written directly'* && $output != *outside* ]]
}

@test "the summary of a job that failed names a file that it never closed" {
    run ! summed_up "create first" "put-all 1 0 4K" close "create second" "put-all 1 0 4K" "! barrier"
    [[ $output == *"1 file was never closed"*"spillway status $WORK/second"* ]]
    run ! summed_up "create third" "put-all 1 0 4K" close barrier "! barrier"
    [[ $output == *' staged, '* && $output != *'never closed'* ]]
}

@test "a wait in a POSIX call counts as blocked" {
    # shellcheck disable=SC2016
    run -0 spillway run sh -c 'printf "%s\n" "$@" >>"$SPILLWAY_REPORT"' sh \
        '{"pid": 1, "path": "/a", "staged_bytes": 1, "write_ns": 1e9}' '{"pid": 1, "posix_ns": 2e9}'
    [[ $output == *'blocked for 3.00 s: 1.00 s in writes, 2.00 s in POSIX calls' ]]
}
