#!/usr/bin/env bats
# systemd-tmpfiles, told to remove all that is below a folder of the test's own.

load ../../support/helpers
load ../../support/clients

setup() {
    common_setup
    command -v systemd-tmpfiles >/dev/null || skip "systemd-tmpfiles is not installed"
    export SPILLWAY_SPOOL=$WORK/root/var/tmp
    mkdir -p "$SPILLWAY_SPOOL/litter"
    touch "$SPILLWAY_SPOOL/litter/file"
    echo 'e /var/tmp - - - 0' >rules.conf
}

clean() {
    systemd-tmpfiles --clean "--root=$WORK/root" "$WORK/rules.conf"
    [[ ! -e $SPILLWAY_SPOOL/litter ]]
}

@test "cleaners: the spool of a daemon that a job started is spared, with no rule from root" {
    SPILLWAY_FLUSH=onclose start_job "create out" "interleave 1 0 1M 1" "hold written" close
    reach written
    find "$SPILLWAY_SPOOL"/spillway-* | sort >before
    clean
    [[ -z $(find "$SPILLWAY_SPOOL"/spillway-* | sort | comm -23 before -) ]]
    status_is '.daemon.on_demand and .totals.pending_bytes == 4194304'
    release written
    finish_job
    assert_holds out 1:4M
}

@test "cleaners: with the shipped rules, so are logs that have no daemon" {
    start_paused_nodes
    SPILLWAY_CLOSE=detach steps "create out" "interleave 1 0 1M 1" close
    assert_staged $((4 * MIB))
    kill_daemons "$WORK"
    cat "$ROOT/systemd/spillway.tmpfiles" >>rules.conf
    clean
    start_nodes
    spillway wait out
    assert_holds out 1:4M
}
