#!/usr/bin/env bats
# The main path: writes go to the spool, drain in the background, and are complete at close.
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# bats file_tags=each-mpi

load ../../support/helpers
load ../../support/scenes

# What `segments` writes by default, for each rank.
SHARE=$((4 * 65536))

@test "a job preloaded at mpiexec starts its own daemon, and every byte arrives" {
    run ! daemon_answers
    run -0 timeout 60 env LD_PRELOAD="$BUILD/lib/libspillway.so" \
        "$(mpi_variable MPIEXEC)" -n 4 "$(program segments)" data </dev/null
    equal "$output" ""
    equal "$(reported staged_bytes)" $((4 * SHARE))
    status_is ".daemon.on_demand and .totals.drained_bytes == $((4 * SHARE))"
    assert_no_ledger
}

@test "while the program sleeps, flush = immediate fills the target and onclose leaves it empty" {
    native 4 "$(program segments)" expected
    SPILLWAY_FLUSH=onclose background segments 4 -p held
    local held=$!
    reached written
    SPILLWAY_FLUSH=immediate background segments 4 -p prompt
    local prompt=$!
    reached written

    # The daemon has drained a later file, so it has had its chance with the first.
    await cmp -s prompt expected
    size_is held 0
    status_is ".totals.pending_bytes >= $((4 * SHARE))"
    go_on written closed
    wait "$held"
    wait "$prompt"
    cmp held expected
    equal "$(reported staged_bytes)" $((8 * SHARE))
}

# one_aggregator SEGMENTS BYTES-A-RANK
one_aggregator() {
    run -0 segments 8 -c -n "$1" -b "$2" -h cb_nodes=1 -h romio_cb_write=enable \
        -h romio_no_indep_rw=true -h local_cache=enable -h "local_cache_path=$WORK/not/yet" \
        -h local_cache_flush_flag=flush_immediate -h local_cache_discard_flag=enable data
    equal "$output" ""
    equal "$(reported staged_bytes)" $((8 * $1 * $2))
    SPILLWAY_SPOOL=$WORK/not/yet status_is ".totals.drained_bytes == $((8 * $1 * $2))"
}

@test "8 ranks with one aggregator write 5 segments of 1 MiB" { one_aggregator 5 1048576; }
@test "8 ranks write 500 segments, and gain no thread or descriptor" { one_aggregator 500 4096; }
@test "8 ranks write 5,000 segments, and gain no thread or descriptor" { one_aggregator 5000 4096; }

@test "a failed drain fails close on every rank, with the cause" {
    start_daemon
    prlimit --pid "$DAEMON" --fsize=$((1 << 30))
    run -0 segments 4 -u -d $((2 << 30)) data
    equal "$(grep -c '^close failed' <<<"$output")" 4
    equal "$(grep '^close failed' <<<"$output" | sort -u | wc -l)" 1
    grep -i "^spillway: $WORK/data: .*file too large" <<<"$output"
    status_is ".totals.pending_bytes == $((4 * SHARE))"
}

@test "an unusable spool gives one warning, and correct direct writes" {
    touch plain
    SPILLWAY_SPOOL=$WORK/plain/spool run -0 segments 4 -g first second
    equal "$(warnings)" 1
    equal "$(warnings "$WORK/plain")" 1
    grep -x 'first local_cache=disable' <<<"$output"
    equal "$(reported staged_bytes)" 0
    equal "$(reported direct.unusable)" $((8 * SHARE))
    assert_no_ledger
}

@test "the preload is harmless in bash, mpiexec and /bin/true" {
    local preloaded=(env "LD_PRELOAD=$BUILD/lib/libspillway.so")
    run -0 "${preloaded[@]}" /bin/true
    equal "$output" ""

    # shellcheck disable=SC2016 # for the inner shell
    local script='mapfile </proc/$$/status; echo /proc/self/fd/*
        printf %s "${MAPFILE[@]}" | grep -E "^(Sig(Ign|Cgt)|Threads)"
        echo text >file && mv file moved && cat moved && rm moved; cat absent; exit 3'
    run -3 bash -c "$script"
    local usual=$output
    run -3 "${preloaded[@]}" bash -c "$script"
    equal "$output" "$usual"

    run -0 "${preloaded[@]}" cat /proc/self/maps
    [[ $output == *libspillway.so* && $output != *libmpi* && $output != */lib/spillway/* ]]

    run -0 timeout 60 "${preloaded[@]}" "$(mpi_variable MPIEXEC)" -n 2 echo hello </dev/null
    equal "$output" $'hello\nhello'
    [[ ! -e $SPILLWAY_SPOOL ]]
}

@test "one write of more than 2 GiB" {
    JOB_SECONDS=280 SPILLWAY_CAPACITY=256M staged 1 "$(program extremes)" huge_write
    assert_staged $((2 << 30))
}

@test "offsets past 4 GiB, ranks with nothing to write, and empty filetypes" {
    play 3 extremes far empty
    equal "$(reported_for far staged_bytes)" $((9 * 4096))
    equal "$(reported_for empty staged_bytes)" $((3 * 4096))
}

@test "a view of 10^8 one-byte blocks adds under 32 MiB to what MPI itself uses" {
    local native_kib staged_kib
    mkdir native
    background native 1 env -C native "$(program extremes)" huge_view >native/peak
    staged_kib=$(play 1 extremes huge_view)
    wait $!
    native_kib=$(<native/peak)
    echo "peak memory: $native_kib KiB natively, $staged_kib KiB staged"
    ((staged_kib - native_kib < 32 * 1024))
    equal "$(reported staged_bytes)" 40000
}
