#!/usr/bin/env bats
# `spillway status --metrics` against Prometheus's own checker.

load ../../support/helpers
load ../../support/cli

# Installing Debian's prometheus would start a server, so promtool is only unpacked from it.
setup_file() {
    export PATH=$PATH:$BUILD/promtool/usr/bin
    if command -v promtool >/dev/null; then return; fi
    cd "$BATS_FILE_TMPDIR" || return
    apt-cache show prometheus &>/dev/null || apt-get -qq update
    apt-get -qq download promtool 2>/dev/null || apt-get -qq download prometheus
    mkdir -p "$BUILD/promtool"
    dpkg-deb --fsys-tarfile ./*.deb | tar -xC "$BUILD/promtool" ./usr/bin/promtool
}

@test "the metrics pass promtool with no daemon" {
    spillway status --metrics >text
    grep -x 'spillway_up 0' text
    promtool check metrics <text
}

@test "the metrics pass promtool with odd names, held logs and pending data" {
    leave_held held
    leave_pending "$ODD_NAME"
    run -1 --separate-stderr spillway status --metrics
    [[ $(grep -c '^spillway_file_pending_bytes{' <<<"$output") == 2 ]]
    promtool check metrics <<<"$output"
}

@test "the metrics pass promtool with a job's account in the service" {
    ((EUID == 0)) || skip "the service needs root"
    export SPILLWAY_SOCKET=$WORK/socket
    background spillwayd --service 2>daemon.log
    unset SPILLWAY_SPOOL
    await status_is '.daemon.service and .daemon.pid'
    write_job data
    spillway status --metrics >text
    grep '^spillway_blocked_seconds_total{uid="0"} ' text
    promtool check metrics <text
}
