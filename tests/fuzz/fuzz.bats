#!/usr/bin/env bats
# Run by `make fuzz`. The corpus grows in $BUILD/corpus, and a failing input is kept in $BUILD.

load ../helpers

# fuzz TARGET [SEED-FOLDER...]
fuzz() {
    mkdir -p "$BUILD/corpus/$1"
    run "$BUILD/tests/fuzz/$1" -max_total_time="${FUZZ_SECONDS:-5}" -timeout=20 -max_len=8192 \
        -use_value_profile=1 -verbosity=0 -artifact_prefix="$BUILD/$1-" "$BUILD/corpus/$1" "${@:2}"
    ((status == 0))
}

@test "log records and segments" { fuzz log; }
@test "entry files" { fuzz entry; }
@test "ledgers" { fuzz ledger; }
@test "protocol messages" { fuzz protocol; }
@test "settings and configuration files" { fuzz settings "$ROOT/config"; }
