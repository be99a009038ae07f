#!/usr/bin/env bats
# `make demo`, with small checkpoints.

load ../../support/helpers

export DEMO_MIB=2 DEMO_COMPUTE_MS=0

@test "make demo stages the job, compares the files and owns up to a single disk" {
    mkdir "it's here"
    INSTALL_DEPS=no run -0 make -C "$ROOT" BUILD="${BUILD#"$ROOT/"}" demo DIR="$WORK/it's here"
    [[ $output =~ without\ Spillway\ +[0-9.]+\ s && $output =~ with\ Spillway\ +[0-9.]+\ s ]]
    [[ $output == *'6.0 MiB staged'*'files are identical'*'same disk'* ]]
    status_is '.totals.drained_bytes >= 6 * 1048576'
    [[ -z $(ls -A "it's here") ]]
}

@test "the demo does not speak of one disk when there are two" {
    [[ $(stat -c %d /dev/shm) != "$(stat -c %d .)" && -w /dev/shm ]] || skip "needs /dev/shm"
    run -0 "$ROOT/scripts/demo" /dev/shm
    [[ $output == *'files are identical'* && $output != *'same disk'* ]]
}

@test "the demo fails if nothing is staged, or the directory is no use" {
    SPILLWAY_CACHE=disable run -1 "$ROOT/scripts/demo" "$WORK"
    [[ $output == *'only 0 bytes were staged'* ]]
    run -2 "$ROOT/scripts/demo" "$WORK/missing"
    [[ $output == *missing* ]]
}

@test "the demo takes its ranks from the cores, whatever OpenMP is told" {
    [[ $(grep Cpus_allowed_list /proc/self/status) == *[-,]* ]] || skip "there is only one CPU"
    OMP_NUM_THREADS=1 OMP_THREAD_LIMIT=1 run -0 "$ROOT/scripts/demo" "$WORK"
    [[ $output == *'The job: 2 ranks'* ]]
}
