#!/usr/bin/env bats
# The shipped units, installed from the package, under a real systemd as PID 1.

load ../../support/helpers
load ../../support/box

setup_file() {
    need_root
    build_package
}

boot_and_install() {
    boot systemd
    inside dpkg -i --no-triggers /data/kit/spillway.deb
    inside systemctl is-active spillway
}

setup() {
    common_setup
    boot_and_install
    make_input alice 8
    make_input bob 8
}

teardown() { box_teardown; }

property() { inside systemctl show --value -p "$1" spillway; }

has_new_keeper() { [[ $(property ActiveState) == active && $(property MainPID) != "$1" ]]; }

journal_has() { inside journalctl -q -o cat "${@:2}" | grep -q -- "$1"; }

# Both users' jobs stop halfway with their bytes in the spool. Sets JOBS.
start_jobs() {
    local user
    JOBS=()
    for user in alice bob; do
        background job $user --flush=onclose -- out gate 2>"$DATA/$user/job.log"
        JOBS+=($!)
    done
    await test -e "$DATA/alice/gate.reached" -a -e "$DATA/bob/gate.reached"
    sees root ".totals.pending_bytes == 8388608 and ([.files[].uid] | sort) == [$ALICE, $BOB]"
}

finish_jobs() {
    touch "$DATA"/{alice,bob}/gate
    wait "${JOBS[0]}"
    wait "${JOBS[1]}"
    local user
    for user in alice bob; do
        is_exact $user
        grep -q '8.0 MiB staged' "$DATA/$user/job.log"
        as $user /data/kit/copy_in "/data/$user.in" native
        [[ $(stat -c '%u %g %a' "$DATA/$user/out") == "$(stat -c '%u %g %a' "$DATA/$user/native")" ]]
    done
    assert_no_ledger "$DATA"
}

@test "the package enables units that systemd finds no fault in" {
    inside systemctl is-enabled spillway
    [[ $(property MainPID) == "$(keeper_pid)" && $(property Type) == notify ]]
    [[ " $(property After) " == *' remote-fs.target '* ]]
    [[ " $(property After) " == *' var-tmp.mount '* ]]
    [[ " $(property After) " == *' gpfs-wait-mount.service '* ]]
    [[ " $(property After) " == *' beegfs-client.service '* ]]
    run -0 inside systemd-analyze verify --man=no spillway.service spillway-metrics.{service,timer}
    [[ -z $output ]]
}

@test "two users' jobs live through a restart and a SIGKILL of the whole service" {
    start_jobs
    local keeper
    keeper=$(keeper_pid)
    inside systemctl kill --signal=KILL spillway
    await has_new_keeper "$keeper"
    await sees root '(.files | length) == 2'
    inside systemctl restart spillway
    finish_jobs
}

@test "jobs that write while the service is down wait for it" {
    start_jobs
    local keeper
    keeper=$(keeper_pid)
    inside systemctl kill --signal=KILL spillway
    finish_jobs
    has_new_keeper "$keeper"
    [[ -z $(inside find /var/tmp -name keeper.lock) ]]
}

@test "after a reboot the service finishes what was pending" {
    leave_pending alice out
    leave_pending bob out
    await "$BUILD/tests/tools/is_sealed" "$BOX"/var-tmp/spillway-service/user-*/files/*
    power_off
    [[ ! -s $DATA/alice/out && ! -s $DATA/bob/out ]]
    boot_and_install
    await is_exact alice
    await is_exact bob
    inside spillway wait
    assert_no_ledger "$DATA"
}

@test "the hardening hides no place that users write, nor a later mount" {
    inside sh -c 'mkdir /usr/workspace && mount -t tmpfs tmpfs /usr/workspace'
    local target daemon
    for target in /tmp/out /home/alice/out /dev/shm/out /usr/workspace/out; do
        leave_pending alice $target
        # The next daemon has only the path to go by.
        daemon=$(daemon_of alice)
        send_signal KILL "$daemon"
        await has_new_daemon alice "$daemon"
        as alice spillway wait --timeout 30s
        inside cmp /data/alice.in $target
    done
}

@test "the watchdog spares a live keeper and replaces a frozen one" {
    inside sh -c 'mkdir /run/systemd/system/spillway.service.d && cd /run/systemd/system &&
        printf "[Service]\nWatchdogSec=3\nWatchdogSignal=KILL\n" >spillway.service.d/short.conf'
    inside systemctl daemon-reload
    inside systemctl restart spillway
    local keeper first
    keeper=$(keeper_pid)
    first=$(property WatchdogTimestampMonotonic)
    has_outlived_the_limit() { (($(property WatchdogTimestampMonotonic) > first + 3000000)); }
    await has_outlived_the_limit
    [[ $(property MainPID) == "$keeper" ]]
    send_signal STOP "$keeper"
    await has_new_keeper "$keeper"
    journal_has 'Watchdog timeout'
}

@test "reload works, and the journal gets each message with its priority" {
    configure 'bandwidth = "7M";' 'log = "info";'
    inside systemctl reload spillway
    await journal_has '^reloaded the settings' -t spillwayd -p info..info
    job alice -- out
    sees alice '.daemon.bandwidth == 7340032'
    await journal_has '^{"job":"","user":"alice",.*"staged_bytes":8388608,' -t spillwayd -p info..info
    send_signal KILL "$(daemon_of alice)"
    await journal_has "^daemon .* of uid $ALICE was killed" -t spillwayd -p warning..warning
}

@test "a bad configuration fails the unit with its line, and preloaded jobs go on without it" {
    configure '' 'capacity = "plenty";'
    run ! inside systemctl restart spillway
    [[ $(property ActiveState) == failed ]]
    await journal_has '^/etc/spillway/spillway.conf:2:' -p err
    as alice LD_PRELOAD=/usr/lib/libspillway.so /data/kit/copy_in /data/alice.in out
    is_exact alice
    configure
    sees alice '.daemon.on_demand and .totals.staged_bytes == 8388608'
}

@test "the timer publishes every user's metrics" {
    leave_pending alice out
    leave_pending bob out
    local file=/var/lib/prometheus/node-exporter/spillway.prom
    inside systemctl enable --now spillway-metrics.timer
    await inside test -e $file
    run -0 as alice cat $file
    [[ $(awk '/^spillway_pending_bytes/ { sum += $NF } END { print sum }' <<<"$output") == 16777216 ]]
    [[ $output != */data/bob* ]]
}

@test "an upgrade spares running jobs, and a purge leaves only the spool" {
    start_jobs
    local keeper
    keeper=$(keeper_pid)
    inside dpkg -i --no-triggers /data/kit/spillway.deb
    has_new_keeper "$keeper"
    finish_jobs
    inside dpkg --purge --no-triggers spillway
    run -1 inside pgrep -x spillwayd
    [[ -z $(inside find /etc /run /usr/bin /usr/lib/{systemd,tmpfiles.d} -name '*spillway*') ]]
    inside test -d "$SERVICE_SPOOL/user-$ALICE"
}
