#!/usr/bin/env bats
# Slips in a job's environment: a misspelt variable, and a ~ that no shell expanded.

load ../../support/helpers
load ../../support/scenes

@test "a misspelt variable warns once in a job of several ranks and files" {
    SPILLWAY_CLOES=finalize run -0 segments 3 first second
    equal "$(grep -c CLOES <<<"$output")" 1
    equal "$(warnings 'SPILLWAY_CLOES; did you mean SPILLWAY_CLOSE?')" 1
    assert_staged
}

@test "every variable that the sources and scripts name is known" {
    local names
    mapfile -t names < <(cd "$BATS_TEST_DIRNAME/../../.." &&
        grep -rIohE '["$]\{?SPILLWAY_[A-Z_]+|\bSPILLWAY_[A-Z_]+=' \
            common daemon interpose scripts systemd | grep -oE 'SPILLWAY_[A-Z_]+' | sort -u)
    [[ ${names[*]} == *SPILLWAY_SUMMARY* ]]
    run env "${names[@]/%/=1}" SPILLWAY_CLOES=1 spillway status
    equal "$(grep -o 'unknown variable [A-Z_]*' <<<"$output")" 'unknown variable SPILLWAY_CLOES'
}

# shellcheck disable=SC2088 # the ~ is for Spillway to expand
@test "a spool of ~/x lies in the home directory, from an option, a variable or a hint" {
    mkdir home
    export HOME=$WORK/home
    run -0 spillway run --spool='~/option' --socket='~' printenv SPILLWAY_SPOOL SPILLWAY_SOCKET
    equal "${lines[0]} ${lines[1]}" "$HOME/option $HOME"
    SPILLWAY_SPOOL='~/variable' segments 1 first
    segments 1 -h 'local_cache_path=~/hint' second
    [[ -d home/variable && -d home/hint && ! -e '~' ]]
    (($(reported_for first staged_bytes) > 0 && $(reported_for second staged_bytes) > 0))
}
