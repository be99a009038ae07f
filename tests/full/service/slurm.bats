#!/usr/bin/env bats
# The epilog and the example batch script, under a real Slurm on a box's own loopback.

load ../../support/helpers
load ../../support/box

setup_file() {
    need_root
    command -v slurmctld slurmd munged >/dev/null || skip "Slurm is not installed"
    build_package
}

start_slurm() {
    inside sh -c 'mkdir -p /etc/slurm /var/spool/slurm /var/spool/slurmd/box /var/spool/slurmd/second &&
        cat >/etc/slurm/slurm.conf' <<END
ClusterName=box
SlurmctldHost=box(127.0.0.1)
SlurmUser=root
StateSaveLocation=/var/spool/slurm
SlurmdSpoolDir=/var/spool/slurmd/%n
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile=/data/slurmctld.log
SlurmdLogFile=/data/slurmd.log
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
SlurmdParameters=config_overrides
Epilog=/usr/lib/spillway/slurm-epilog
NodeName=box NodeAddr=127.0.0.1 CPUs=8
NodeName=second NodeHostname=second NodeAddr=127.0.0.1 Port=6819 CPUs=8
PartitionName=all Nodes=box Default=YES
PartitionName=other Nodes=second
END
    # Slurm looks for no cgroups once a plugin is named, and none of the above uses it. It resolves
    # no name while 127.0.0.1 is the only address.
    inside sh -ec 'echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
        ip address add 127.0.0.2/8 dev lo
        mount -t tmpfs -o mode=700 tmpfs /etc/munge
        mkdir -p /run/munge /var/lib/munge /var/log/munge
        mungekey && munged && slurmctld && slurmd -N box' </dev/null 3>&-
    await node_is idle
}

setup() {
    common_setup
    boot systemd
    inside dpkg -i --no-triggers /data/kit/spillway.deb
    # The example calls plain `mpiexec`, and the test's program is built with MPICH.
    inside sh -c "mkdir /usr/local/bin && printf '#!/bin/sh\nexec %s \"\$@\"\n' \
        $(MPI=mpich mpi_variable MPIEXEC) >/usr/local/bin/mpiexec && chmod 755 /usr/local/bin/mpiexec"
    make_input alice 8
    start_slurm
}

teardown() { box_teardown; }

node_is() { [[ $(inside sinfo -h -n "${2:-box}" -o %T 2>/dev/null) == "$1" ]]; }

job_is() { [[ $(inside squeue -h -t all -j "$1" -o %T) == "$2" ]]; }

epilog_said() { inside journalctl -q -o cat -t spillway-epilog | grep -q -- "$1"; }

# set_bandwidth VALUE
set_bandwidth() {
    configure "bandwidth = \"$1\";"
    inside systemctl reload spillway
}

submit_example() {
    as alice LD_PRELOAD=/data/kit/yield.so sbatch --parsable -o job.log \
        /usr/share/doc/spillway/examples/example.sbatch /data/kit/copy_in /data/alice.in out
}

configure_epilog() { printf '%s\n' "$@" | inside sh -c 'cat >/etc/spillway/slurm-epilog.conf'; }

@test "a detached job ends with data pending, the epilog waits, and a dependent job reads it all" {
    set_bandwidth 64K
    local writer reader
    writer=$(submit_example)
    reader=$(as alice sbatch --parsable -o reader.log "--dependency=afterok:$writer" \
        --wrap 'cp out seen')
    await inside pgrep -f "spillway wait .*--job $writer"
    job_is "$writer" COMPLETING
    [[ $(inside squeue -h -j "$reader" -o '%T %E') == "PENDING afterok:$writer(unfulfilled)" ]]
    sees root ".files[0] | .job == \"$writer\" and .pending_bytes > 0"

    set_bandwidth 8M
    await job_is "$reader" COMPLETED
    is_exact alice seen
    job_is "$writer" COMPLETED
    epilog_said "job $writer drained"
}

@test "at its time limit the epilog says so, and drains the node only if asked to" {
    set_bandwidth 64K
    configure_epilog wait_limit=1s
    local first second
    first=$(submit_example)
    await job_is "$first" COMPLETED
    await epilog_said "job $first pending on box"
    await epilog_said '/data/alice/out: .* still pending'
    await node_is idle

    # Another job's pending data does not hold this one.
    second=$(as alice sbatch --parsable -o other.log --wrap true)
    await epilog_said "job $second drained"

    configure_epilog wait_limit=1s drain_node_on=pending
    run -1 inside "SLURM_JOB_ID=$first" /usr/lib/spillway/slurm-epilog

    set_bandwidth 1G
    inside spillway wait
    is_exact alice
}

@test "the epilog tells apart a silent daemon, a stopped service and held data" {
    as alice /data/kit/knock /run/spillway socket
    as alice spillway pause
    as alice SLURM_JOB_ID=77 spillway run --close=detach /data/kit/copy_in /data/alice.in out
    configure 'timeout = "1s";'
    send_signal STOP "$(daemon_of alice)"
    run -0 inside SLURM_JOB_ID=77 /usr/lib/spillway/slurm-epilog
    [[ $output == *'job 77 silent on box'* ]]

    send_signal STOP "$(keeper_pid)"
    send_signal KILL "$(daemon_of alice)" "$(keeper_pid)"
    inside systemctl stop spillway
    run -1 inside SLURM_JOB_ID=77 /usr/lib/spillway/slurm-epilog
    [[ $output == *'job 77 down on box'* ]]

    as alice sh -c 'rm out && echo newer >out'
    inside systemctl start spillway
    run -0 inside SLURM_JOB_ID=77 /usr/lib/spillway/slurm-epilog
    [[ $output == *'job 77 failed on box'* ]]
    await epilog_said /data/alice/out
}

@test "the epilog of a heterogeneous job's component waits for tasks that carry the first one's id" {
    local job
    as alice /data/kit/knock /run/spillway socket
    as alice spillway pause
    configure_epilog wait_limit=200ms
    # Components cannot share a node, so the box is also a second one.
    inside slurmd -N second </dev/null 3>&-
    await node_is idle second
    job=$(as alice sbatch --parsable -o job.log -n 1 : -n 1 -p other \
        --wrap 'spillway run --close=detach /data/kit/copy_in /data/alice.in out')
    await epilog_said "job $((job + 1)) "
    epilog_said "job $((job + 1)) pending on second"
    # Tasks that carry their own component's id.
    run -0 inside "SLURM_JOB_ID=$job" SLURM_HET_JOB_ID=76 /usr/lib/spillway/slurm-epilog
    [[ $output == *"job $job pending on box"* ]]
    run -0 inside SLURM_JOB_ID=79 SLURM_HET_JOB_ID=78 /usr/lib/spillway/slurm-epilog
    [[ $output == *'job 79 drained on box'* ]]
}

@test "a typo in the site's file or in the epilog's own leaves the node in service" {
    local typo job
    for typo in 'bandwidht = "1M";' 'bandwidth = "fast";' 'bandwidth = ;'; do
        configure "$typo"
        run -0 inside SLURM_JOB_ID=77 /usr/lib/spillway/slurm-epilog
        [[ $output == *'job 77 drained on box'* ]]
    done
    # shellcheck disable=SC2016
    for typo in 'wait_limit=$unset' 'wait_limit="1s' wait_limit=10mn; do
        configure_epilog "$typo"
        run -0 inside SLURM_JOB_ID=77 /usr/lib/spillway/slurm-epilog
        [[ $output == *'job 77 drained on box'* ]]
    done
    job=$(submit_example)
    await epilog_said "job $job drained"
    epilog_said 'wait_limit=10mn .* is not a duration'
    await node_is idle
    is_exact alice
}

# Each checkpoint has the pattern of its number. The first run stays in the middle of its third.
install_simulation() {
    install "$(MPI=mpich program clients/steps)" "$DATA/kit/"
    install /dev/stdin "$DATA/alice/simulate" <<'END'
#!/bin/bash
export MARKS=$PWD
write() { steps+=("create ckpt.$1" "interleave $1 0 256K $2"); }
if [[ $1 ]]; then
    last=${1#ckpt.} steps=("inspect $1" "get-all $last 0 2M" close "@0 mark from.$last")
    write $((last + 1)) 2 && steps+=(close)
else
    write 9 2 && steps+=(close) && write 10 2 && steps+=(close) && write 11 1 && steps+=("hold late")
fi
exec /data/kit/steps "${steps[@]}"
END
    sed -n '/^## Restarting a job/,/^```$/p' "$ROOT/docs/using.md" | sed -n '/^#!/,$p' | sed '$d' \
        >"$DATA/alice/job.sh"
}

submit_manuals_script() { as alice LD_PRELOAD=/data/kit/yield.so "$@" sbatch --parsable -o job.log job.sh; }

has_ended() { [[ -z $(inside squeue -h -j "$1") ]]; }

# Slurm ends a cancelled job as it does one at its time limit, which it checks only twice a minute.
# Without cgroups it loses sight of the daemon, so the test kills that.
@test "the manual's script is killed with its daemon, and goes on from the newest whole checkpoint" {
    local job number
    inside systemctl stop spillway
    configure_epilog wait_limit=1ms drain_node_on=
    install_simulation
    job=$(submit_manuals_script SPILLWAY_BANDWIDTH=16K)
    await test -e "$DATA/alice/late"
    sees alice '[.files[] | select(.pending_bytes > 0)] | length == 3'
    as alice scancel "$job"
    # shellcheck disable=SC2046
    send_signal KILL $(daemon_of alice)
    await has_ended "$job"

    job=$(submit_manuals_script)
    await has_ended "$job"
    job_is "$job" COMPLETED
    [[ $(cd "$DATA/alice" && echo from.*) == from.10 ]]
    grep -q 'ckpt.11.*never closed' "$DATA/alice/job.log"
    as alice spillway status /data/alice
    for number in 9 10 11; do
        "$BUILD/tests/clients/pattern" "$number:2M" | cmp - "$DATA/alice/ckpt.$number"
    done
}
