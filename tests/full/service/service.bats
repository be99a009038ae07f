#!/usr/bin/env bats
# `spillwayd --service` with two ordinary users, in a box without systemd.

load ../../support/helpers
load ../../support/box

setup_file() {
    need_root
    build_package
}

setup() {
    common_setup
    boot
    inside dpkg-deb -x /data/kit/spillway.deb /
    configure
    make_input alice 4
    make_input bob 4
}

teardown() { box_teardown; }

logged() { grep -q -- "$1" "$DATA/service.log"; }

# start_service [VARIABLE=VALUE...] [WRAPPER...]: sets SERVICE, which can be waited for, and KEEPER.
start_service() {
    background inside SPILLWAY_LOG=info "$@" spillwayd --service 2>"$DATA/service.log"
    SERVICE=$!
    await logged serving
    KEEPER=$(keeper_pid)
}

stop_service() {
    send_signal TERM "$KEEPER"
    wait "$SERVICE"
}

# knock USER [DIRECTORY]
knock() { as "$1" /data/kit/knock "${2:-/run/spillway}" socket; }

@test "a daemon has its user's ids and groups, a private folder, and nothing of root's" {
    start_service SECRET=of-root 7>"$DATA/held"
    run -0 knock alice
    [[ $output == "$SERVICE_SPOOL/user-$ALICE" ]]
    [[ $(inside stat -c '%U %a' "$output") == 'alice 700' ]]
    local daemon
    daemon=$(daemon_of alice)
    run -0 inside sed -n 's/\s\+/ /g; s/ $//; /^\(Uid\|Gid\|Groups\|CapPrm\):/p' "/proc/$daemon/status"
    [[ ${lines[0]} == "Uid: $ALICE $ALICE $ALICE $ALICE" ]]
    [[ ${lines[1]} == "Gid: $ALICE $ALICE $ALICE $ALICE" ]]
    [[ ${lines[2]} == "Groups: $ALICE 61003" ]]
    [[ ${lines[3]} == 'CapPrm: 0000000000000000' ]]
    run -0 as alice ls -l "/proc/$daemon/fd"
    [[ $output != *held* && $output != */run/spillway/* ]]
    run -1 inside grep -qa SECRET "/proc/$daemon/environ"
}

@test "a user is refused the other's status entries, logs and commands" {
    start_service
    leave_pending alice out
    job bob -- out
    is_exact bob
    sees bob '[.files[].path] == ["/data/bob/out"] and .totals.pending_bytes == 0'
    run as bob spillway status --metrics
    [[ $output == *spillway_* && $output != *alice* && $output != *"\"$ALICE\""* ]]

    local folder=$SERVICE_SPOOL/user-$ALICE log
    log=$(inside find "$folder/logs" -type f -print -quit)
    run -1 as bob cat "$log"
    [[ $output == *'Permission denied' ]]
    run ! as bob spillway discard /data/alice/out
    run ! as bob spillway recover /data/alice/out --to /data/bob/taken
    [[ ! -s $DATA/bob/taken ]]
    as bob spillway resume
    as bob spillway wait
    sees alice '.daemon.paused and .totals.pending_bytes == 4194304'

    as alice spillway resume
    as alice spillway wait
    is_exact alice
}

@test "a daemon lets only its user and root in, even if its folder is opened up" {
    start_service
    local folder=$SERVICE_SPOOL/user-$ALICE
    knock alice
    run -1 knock bob "$folder"
    [[ $output == 'connect: Permission denied' ]]
    as alice chmod 777 "$folder" "$folder/socket"
    run -1 knock bob "$folder"
    [[ $output != connect:* ]]
    knock alice "$folder"
    inside /data/kit/knock "$folder" socket
}

@test "root's status and wait cover everyone" {
    start_service
    leave_pending alice out
    leave_pending bob out
    sees root ".daemon.pid == $KEEPER and .totals.pending_bytes == 8388608"
    sees root "([.files[].uid] | sort) == [$ALICE, $BOB]"
    as alice spillway resume
    await is_exact alice
    send_signal STOP "$(daemon_of bob)"
    run ! inside spillway wait --timeout 1s
    send_signal CONT "$(daemon_of bob)"
    inside spillway resume
    inside spillway wait
    is_exact bob
}

@test "the drain can write where its user can, by a group too, and nowhere else" {
    start_service
    inside install -d -m 775 -g project /data/project
    inside install -m 664 -g project /dev/null /data/project/out
    leave_pending alice /data/project/out
    run ! as alice spillway recover /data/project/out --to /etc/taken
    run ! inside spillway recover /data/project/out --to /etc/taken
    inside test ! -e /etc/taken

    # The new daemon has no descriptor from the job, and must open the file itself.
    inside chmod g-w /data/project/out
    send_signal KILL "$(daemon_of alice)"
    await sees alice '.files[0].error // "" | test("Permission denied")'
    [[ ! -s $DATA/project/out ]]

    inside chmod g+w /data/project/out
    as alice spillway recover /data/project/out
    cmp "$DATA/alice.in" "$DATA/project/out"
}

@test "a user cannot take the socket, nor keep the service from starting" {
    start_service
    run -1 as bob rm -f /run/spillway/socket
    run -2 as bob spillwayd --service
    run -1 inside SPILLWAY_SPOOL=/opt/second spillwayd --service
    [[ $output == *'already runs'* ]]
    inside test ! -e /opt/second
    knock alice

    stop_service
    background as bob flock /run/spillway/socket.lock sh -c 'touch holding; exec sleep 100'
    await test -e "$DATA/bob/holding"
    inside test ! -s /run/spillway/socket.lock
    start_service
    job alice -- out
    sees alice ".daemon.spool == \"$SERVICE_SPOOL/user-$ALICE\" and .totals.staged_bytes == 4194304"
}

@test "a service that is only half started does not turn users away" {
    local call
    for call in listen fchmodat; do
        inside rm -f /run/spillway/socket
        run ! inside strace -o /data/trace -e "inject=$call:signal=KILL" spillwayd --service
        grep -q 'killed by SIGKILL' "$DATA/trace"
        run -1 knock alice
        [[ $output == 'connect: No such file or directory' ]]
        start_service
        knock alice
        stop_service
    done
}

@test "the service refuses a socket or spool that a user could replace" {
    run -2 inside SPILLWAY_SOCKET=/tmp/socket spillwayd --service
    [[ $output == *'others may write to /tmp'* ]]
    run -2 inside SPILLWAY_SOCKET=/etc/passwd spillwayd --service
    [[ $output == *'not a socket'* ]]
    run -2 inside SPILLWAY_SPOOL=/data/bob/spool spillwayd --service
    [[ $output == *"/data/bob belongs to uid $BOB"* ]]
    inside mkdir -m 777 /opt/open
    run -2 inside SPILLWAY_SPOOL=/opt/open/spool spillwayd --service
    [[ $output == *'others may replace'* ]]
    as bob ln -s /etc /var/tmp/planted
    inside ln -s /var/tmp/planted /opt/link
    run -2 inside SPILLWAY_SPOOL=/opt/link spillwayd --service
    [[ $output == *"/var/tmp/planted belongs to uid $BOB"* ]]
}

@test "a spool that only root can write is used as it is, also through root's link" {
    inside mkdir /opt/ssd
    inside ln -s ../opt/ssd /var/ssd
    start_service SPILLWAY_SPOOL=/var/ssd/spillway
    run -0 knock alice
    [[ $output == "/opt/ssd/spillway/user-$ALICE" ]]
}

@test "the spool's name is taken back also where names cannot be exchanged" {
    as bob mkdir "$SERVICE_SPOOL"
    start_service strace -o /data/trace -e trace=renameat2 -e inject=renameat2:error=EINVAL
    grep -q INJECTED "$DATA/trace"
    logged "was not the service's"
    run -0 knock alice
    [[ $output == "$SERVICE_SPOOL/user-$ALICE" ]]
}

@test "links planted in the spool lead nowhere" {
    inside sh -c 'mkdir -m 700 /opt/roots && echo kept >/opt/roots/file'
    as bob ln -s /opt/roots "$SERVICE_SPOOL"
    start_service
    logged "was not the service's"
    run -1 as bob ln -s /data/bob "$SERVICE_SPOOL/user-$ALICE"

    knock bob
    stop_service
    # shellcheck disable=SC2016
    as bob sh -c 'cd "$0" && rm -r ./* && ln -s /opt/roots files && ln -s /opt/roots logs &&
        for name in daemon.lock control socket; do ln -s /opt/roots/file $name; done' \
        "$SERVICE_SPOOL/user-$BOB"
    start_service
    run knock bob
    run inside spillway status
    job alice -- out
    is_exact alice
    [[ $(inside sh -c 'stat -c "%U %a" /opt/roots; ls /opt/roots; cat /opt/roots/file') == \
        $'root 700\nfile\nkept' ]]
}

@test "a job whose on-demand folder someone else made writes directly, and leaves nothing there" {
    as bob install -d -m 777 "/var/tmp/spillway-$ALICE-box"
    run -0 job alice -- out
    [[ $output == *"/var/tmp/spillway-$ALICE-box"* ]]
    is_exact alice
    [[ -z $(inside ls -A "/var/tmp/spillway-$ALICE-box") ]]
}

@test "a user who fills the spool's disk costs the other only speed" {
    inside sh -c 'mkdir /opt/ssd && mount -t tmpfs -o size=64M,mode=755 tmpfs /opt/ssd'
    make_input bob 24
    start_service SPILLWAY_SPOOL=/opt/ssd
    knock alice
    background job bob --flush=onclose -- out gate
    local running=$!
    await test -e "$DATA/bob/gate.reached"
    sees bob '.totals.staged_bytes > 0'
    run -1 as alice dd if=/dev/zero "of=/opt/ssd/user-$ALICE/filler" bs=4k
    [[ $output == *'No space left'* ]]
    touch "$DATA/bob/gate"
    wait $running
    is_exact bob
    job bob -- second
    is_exact bob second
}

@test "a stuck daemon and a flood of connections hold up nobody else" {
    start_service
    knock alice
    local daemon descriptors
    daemon=$(daemon_of alice)
    descriptors=$(inside ls "/proc/$KEEPER/fd" | wc -l)
    send_signal STOP "$daemon"
    background as alice prlimit --nofile=4096 /data/kit/knock /run/spillway socket 3000 >flood
    await grep -q connected flood
    job bob -- out
    is_exact bob
    sees bob '.totals.staged_bytes == 4194304'
    (($(inside ls "/proc/$KEEPER/fd" | wc -l) <= descriptors + 2))
    send_signal CONT "$daemon"
    await knock alice
}

@test "a daemon's connections are bounded, and only its own user is refused" {
    start_service prlimit --nofile=1024
    background as alice /data/kit/knock /run/spillway socket 500 answered >flood
    local flooder=$!
    await grep -q connected flood
    is_refused() { [[ $(knock alice) == *'already has '*' connections' ]]; }
    await is_refused
    knock bob
    kill_tree $flooder
    await knock alice
}

@test "the number of daemons is bounded, and a refused user is told" {
    # shellcheck disable=SC2016
    inside bash -c 'for id in {62001..62256}; do echo "u$id:x:$id:$id::/:/bin/sh"; done >>/etc/passwd'
    start_service
    # shellcheck disable=SC2016
    inside bash -ec 'for id in {62001..62256}; do
        setpriv --reuid $id --regid $id --clear-groups /data/kit/knock /run/spillway socket
    done' >/dev/null
    run -0 job alice -- out
    [[ $output == *'as many users as it can'* ]]
    is_exact alice
    has_no_daemon alice
    send_signal TERM "$(daemon_of u62001)"
    await knock alice
}

@test "a uid with no account gets no daemon and no folder, and is told" {
    start_service
    run -0 inside setpriv --reuid 63000 --regid 63000 --clear-groups timeout 30 spillway run \
        /data/kit/copy_in /data/alice.in /data/out
    [[ $output == *'the service cannot start your daemon'* ]]
    cmp "$DATA/alice.in" "$DATA/out"
    logged 'uid 63000: the user database has no such account'
    inside test ! -e "$SERVICE_SPOOL/user-63000"
    run -0 inside setpriv --reuid 63000 --regid 63000 --clear-groups timeout 30 spillway run \
        --spool=/data/own /data/kit/copy_in /data/alice.in /data/again
    [[ $output == *'4.0 MiB staged'* ]]
    cmp "$DATA/alice.in" "$DATA/again"
}

@test "a job in a user namespace, as under Apptainer, uses the service, but only at its own socket" {
    as alice unshare --map-current-user true || skip "users may not make user namespaces here"
    local mapping drained=0
    start_service
    for mapping in --map-current-user --map-root-user; do
        rm -f "$DATA/alice/out"
        as alice unshare $mapping timeout 30 spillway run /data/kit/copy_in /data/alice.in out
        is_exact alice
        drained=$((drained + (4 << 20)))
        sees alice ".daemon.on_demand == false and .totals.drained_bytes == $drained"
    done
    # Elsewhere, the namespace cannot tell root's lock from another user's.
    inside ln -s /run/spillway /data/elsewhere
    run -0 as alice SPILLWAY_SOCKET=/data/elsewhere/socket unshare --map-current-user \
        timeout 30 spillway run /data/kit/copy_in /data/alice.in out
    [[ $output == *'4.0 MiB staged'* ]]
    sees alice ".totals.drained_bytes == $drained"
}

@test "a killed daemon is replaced without a client's help, and an idle one leaves" {
    start_service SPILLWAY_IDLE=1s
    leave_pending alice out
    send_signal KILL "$(daemon_of alice)"
    await is_exact alice
    await has_no_daemon alice
    job alice -- second
    is_exact alice second
}

# Prints the time in ms, and the bytes that alice's and bob's daemons have written.
sample() {
    echo "$((${EPOCHREALTIME//[.,]/} / 1000))" \
        "$(status_of alice .totals.target_bytes)" "$(status_of bob .totals.target_bytes)"
}

both_have_written() { sees alice ".totals.target_bytes >= $1" && sees bob ".totals.target_bytes >= $1"; }

@test "two busy users get equal halves of the bandwidth, and the node stays within it" {
    local limit=$((16 << 20)) start a0 b0 end a b
    make_input alice 64
    make_input bob 64
    configure 'bandwidth = "16M";'
    start_service
    leave_pending alice out
    leave_pending bob out
    inside spillway resume
    await both_have_written $((4 << 20))
    read -r start a0 b0 < <(sample)
    await both_have_written $((44 << 20))
    read -r _ a b < <(sample)
    end=$((${EPOCHREALTIME//[.,]/} / 1000))
    a=$((a - a0)) b=$((b - b0))
    echo "in $((end - start)) ms: alice $a bytes, bob $b bytes"
    ((a * 10 >= (a + b) * 4 && b * 10 >= (a + b) * 4))
    # A daemon's last write may be counted whole.
    ((a + b <= limit * (end - start) / 1000 + (4 << 20)))
}

@test "SIGHUP gives running daemons the new settings, and a bad file changes nothing" {
    configure 'bandwidth = "10M";'
    start_service
    knock alice
    local daemon
    daemon=$(daemon_of alice)
    sees alice '.daemon.bandwidth == 10485760'
    configure 'bandwidth = "20M";'
    send_signal HUP "$KEEPER"
    await sees alice '.daemon.bandwidth == 20971520'
    configure 'bandwidth = "30M";' 'bandwith = "1M";'
    send_signal HUP "$KEEPER"
    await logged 'spillway.conf:2:.*the old settings stay'
    sees alice ".daemon.bandwidth == 20971520 and .daemon.pid == $daemon"
}

@test "SIGTERM drains what is pending" {
    start_service
    leave_pending alice out
    stop_service
    is_exact alice
    has_no_daemon alice
}

@test "SIGTERM ends in bounded time, and the next start finishes the rest" {
    make_input alice 32
    start_service SPILLWAY_BANDWIDTH=256K
    leave_pending alice out
    local began=$SECONDS
    stop_service
    ((SECONDS - began < 40)) # the unit's TimeoutStopSec; the whole drain would take 128 s
    run ! is_exact alice
    logged "uid $ALICE still has logs"
    start_service
    await is_exact alice
}

@test "the daemons of a killed keeper drain and leave, and a new keeper takes over" {
    start_service
    leave_pending alice out
    send_signal KILL "$KEEPER"
    start_service
    await is_exact alice
    job alice -- second
    is_exact alice second
    sees alice '.totals.staged_bytes == 4194304'
}
