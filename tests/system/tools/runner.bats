#!/usr/bin/env bats
# tests/run must never turn a failure into a pass.

load ../../support/helpers

# fake NAME COMMANDS: a test program that prints TAP.
fake() {
    printf '#!/bin/bash\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

# The PATH of a test has bats' own parts in front of the command.
runner() { PATH=${PATH//$BATS_LIBEXEC:/} env -u BATS_RUN_TMPDIR "$ROOT/tests/run" "$@" 3>&-; }

@test "the runner sums bats and cmocka results, and shows failures and reasons to skip" {
    # shellcheck disable=SC2016 # the inner test expands it
    printf '@%s\n' 'test "a" { [ "$TEST_MPI" = other ]; }' 'test "b" { echo clue; false; }' \
        'test "c" { skip "no disk"; }' >a.bats
    fake unit 'printf "%s\n" 1..2 "ok 1 - x" "not ok 2 # SKIP y"'
    TEST_TALLY=tally run -1 runner other:a.bats ./unit
    [[ ${lines[-1]} == '2 passed, 1 failed, 2 skipped' ]]
    [[ $output == *clue* && $output == *'no disk'* ]]
    [[ $(<tally) == '2 1 2' ]]
    run -0 runner ./unit
}

@test "a crash, a bad exit status, an empty file and a missing one all fail" {
    fake crash 'echo 1..3; echo ok 1; exit 0'
    fake status 'echo 1..1; echo ok 1; exit 1'
    fake empty true
    run -1 runner ./crash ./status ./empty ./missing
    [[ ${lines[-1]} == '2 passed, 5 failed, 0 skipped' ]]
}

@test "a test that hangs is stopped with its children, and can clean up" {
    fake hang 'trap "touch cleaned" EXIT; echo 1..2; sleep 100 & echo $! >pid; wait'
    TEST_SECONDS=1 run -1 runner ./hang
    [[ ${lines[-1]} == '0 passed, 2 failed, 0 skipped' ]]
    [[ -e cleaned ]]
    await is_gone "$(<pid)"
}

@test "a sanitizer report fails a file whose tests all pass" {
    echo 'int main(int n, char **v) { char *p = __builtin_malloc(1); return v[1] ? p[n] : n << 31 << 40; }' >bad.c
    cc -w -fsanitize=address,undefined -static-libasan -static-libubsan bad.c -o bad ||
        skip "cc has no static sanitizers"
    fake memory 'echo 1..1; ./bad heap >/dev/null 2>&1; echo ok 1'
    fake shift 'echo 1..1; ASAN_OPTIONS+=:detect_leaks=0 ./bad >/dev/null 2>&1; echo ok 1'
    run -1 runner ./memory ./shift
    [[ ${lines[-1]} == '2 passed, 2 failed, 0 skipped' ]]
    [[ $output == *heap-buffer-overflow* && $output == *'runtime error'* ]]
}
