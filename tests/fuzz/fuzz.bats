#!/usr/bin/env bats
# Run by `make fuzz`. The corpus grows in $BUILD/corpus, and a failing input is kept in $BUILD.

load ../support/helpers

# fuzz TARGET LONGEST-INPUT [SEED-FOLDER...]
fuzz() {
    mkdir -p "$BUILD/corpus/$1"
    run "$BUILD/tests/fuzz/$1" -max_total_time="${FUZZ_SECONDS:-5}" -timeout=20 -max_len="$2" \
        -len_control=0 -verbosity=0 -artifact_prefix="$BUILD/$1-" "$BUILD/corpus/$1" "${@:3}"
    ((status == 0))
}

@test "log records and segments" { fuzz log 256; }
@test "entry files" { fuzz entry 256; }
@test "ledgers" { fuzz ledger 256; }
@test "protocol messages" { fuzz protocol 5000; }
@test "settings and configuration files" { fuzz settings 1024 "$ROOT/config"; }
