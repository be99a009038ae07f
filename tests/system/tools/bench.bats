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
