#!/usr/bin/env bats
# The benchmark runs and reports, at tiny sizes. No time is asserted.

load ../../support/helpers

bench() {
    python3 -B "$ROOT/tests/bench/bench.py" --build "$BUILD" --output results --spool "$WORK" \
        --mpi "$MPI" --size 1 --repeats 1 "$@"
}

@test "the benchmark writes its rows as JSON, Markdown and SVG, and tidies up" {
    mkdir target
    bench --target target --rows spool,patterns,memory --only '1 MiB'
    jq -e '[.cases[] | select(.skipped | not)] | length >= 2 and
        all(.rows[0].verdict and .samples.Spillway[0].staged_bytes >= 1048576)' results/bench.json
    grep -E '^\| 1 MiB blocks, 1 node.*(met|missed)' results/bench.md
    python3 -c 'import xml.dom.minidom as x; assert x.parse("results/bench.svg").getElementsByTagName("path")'
    [[ -z $(find . -name 'spillway-bench-*') ]]
}

@test "the benchmark takes a site's launcher, and fails a case that staged nothing" {
    mkdir target
    launcher="$(mpi_variable MPIEXEC) -n {ranks} env SPILLWAY_SOCKET=$SPILLWAY_SOCKET"
    bench --target target --rows small --launcher "$launcher SPILLWAY_CONFIG=/dev/null"
    jq -e '.cases[0].samples.Spillway[0].staged_bytes > 0' results/bench.json
    run -1 bench --target target --rows small --launcher "$launcher SPILLWAY_CACHE=disable"
    [[ $output == *'FAILED: 0 of '*' bytes were staged'* ]]
}

@test "the job's check notices a wrong byte and a short file" {
    job=$BUILD/tests/bench/$MPI/job
    native 2 "$job" write data pattern=subarray size=1048576
    "$job" check data pattern=subarray size=1048576 ranks=2
    run -1 "$job" check data pattern=subarray size=2097152 ranks=2
    dd if=/dev/zero of=data bs=8 seek=1000 count=1 conv=notrunc status=none
    run -1 "$job" check data pattern=subarray size=1048576 ranks=2
    [[ $output == *'wrong at byte 8000'* ]]
}

@test "the job's check notices a checkpoint that was not deleted, and a wrong byte in a later dump" {
    job=$BUILD/tests/bench/$MPI/job
    small=(size=8192 block=1024 rounds=3 ranks=2)
    native 2 "$job" write data style=rename "${small[@]}"
    "$job" check data style=rename "${small[@]}"
    touch data.0
    run -1 "$job" check data style=rename "${small[@]}"
    [[ $output == *'data.0 is still there'* ]]
    native 2 "$job" write data style=dump pattern=view "${small[@]}"
    dd if=/dev/zero of=data bs=8 seek=3000 count=1 conv=notrunc status=none
    run -1 "$job" check data style=dump pattern=view "${small[@]}"
    [[ $output == *'wrong at byte 24000'* ]]
}

@test "the benchmark gives a style's time with overlap, and the share that was staged" {
    mkdir target
    bench --target target --rows styles --nodes 1 --only 'dump with overlap'
    jq -e '.cases[0].rows | map(.baseline_name) == ["native", "pwrite and fsync", "written"] and
        .[2].result == 1' results/bench.json
}

@test "the benchmark gives the time from start to finish, and the drain's rate and cost" {
    mkdir target
    bench --target target --rows checkpoints --nodes 1 --only "1 MiB"
    jq -e '.cases[0] | (.rows[0].measure | test("Start to finish")) and
        (.samples.Spillway[0] | .elapsed > .total and .staged_bytes > 0)' results/bench.json
    bench --target target --rows uncapped --nodes 1
    jq -e '.cases[0].rows | map(.baseline_name) == ["stream", "native", "native"]' results/bench.json
    bench --rows cpu --only '64 threads'
    jq -e '.cases[0] | .skipped or .rows[0].spillway.unit == "s/GiB"' results/bench.json
}

@test "the benchmark counts a call's traffic, which does not grow with the nodes" {
    bench --rows growth
    jq -e '.cases | length == 4 and (.[0].rows | length == 6 and all(.verdict == "met")) and
        all(.[1:][]; .rows[0].spillway.median > 0)' results/bench.json
}

@test "the benchmark times a restart after each end of a job" {
    mkdir target
    bench --target target --rows restart --nodes 1
    jq -e '.cases | length == 4 and all(.rows[0].spillway.median > 0)' results/bench.json
}

@test "beside another build, the benchmark names the rows that are worse, and only those" {
    mkdir -p target slow/bin
    ln -s "$BUILD"/{lib,tests,mpi.mk} slow
    ln -s "$BUILD/bin/spillway" slow/bin
    printf '#!/bin/sh\nSPILLWAY_BANDWIDTH=2MB/s exec %s\n' "$BUILD/bin/spillwayd" >slow/bin/spillwayd
    chmod +x slow/bin/spillwayd
    run -0 bench --target target --rows uncapped --nodes 1 --build slow --against "$BUILD"
    [[ $output == *"3 of 3 rows are worse"*"Drain rate"* ]]
    run -0 bench --target target --rows uncapped --nodes 1 --against slow
    [[ $output == *"0 of 3 rows are worse"* ]]
}
