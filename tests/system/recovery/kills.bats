#!/usr/bin/env bats
# Random SIGKILLs of ranks and daemons. Every write that returned must end up in the file.
#
#   SOAK_KILLS  how many (30); `make soak-kill` makes it 1,000
#   SOAK_SEED   decides the writes, the settings, the victims and the pauses (1)

load ../../support/helpers
load ../../support/clients
load ../../support/dice
load ../../support/faults

# kill_holder LOCK: SIGKILL for the process that holds this node's lock, if one does.
kill_holder() {
    local pid lock=$SPILLWAY_SPOOL/spillway-$EUID-$HOSTNAME/$1
    read -r pid <"$lock" || return 0
    grep -qsaF "${lock%/*}" "/proc/$pid/cmdline" && kill -KILL "$pid" 2>/dev/null || return 0
    daemon_kills=$((daemon_kills + 1))
}

# One time in four the keeper goes too.
kill_daemons_at_random() {
    local times node
    for ((times = RANDOM % $1; times > 0; times--)); do
        dawdle
        node=$((RANDOM % NODES))
        ((RANDOM % 4)) || at_node $node kill_holder keeper.lock
        at_node $node kill_holder daemon.lock
    done
}

all_write() { (($(grep -c '^rank' job.out) == ranks)) || is_gone "$JOB"; }

# A node that lost its keeper too stays silent while its own ranks make no I/O call. Its operator then
# has to start a daemon.
has_ended() {
    if grep -q 'waiting in a fence' job.out; then each_node spillway resume >/dev/null; fi
    is_gone "$JOB"
}

round() {
    local seed=$RANDOM ranks pids returned verdict=complete
    pick 1 1 2 3 && export NODES=$PICKED
    pick 3 4 && ranks=$PICKED
    choose_settings
    echo "round $rounds: seed $seed, $ranks ranks on $NODES nodes," "$(chosen_settings)"
    background staged "$ranks" "$(program soak)" write "$FILE" journal "$seed" stop >job.out 2>&1
    JOB=$!
    await all_write
    kill_daemons_at_random 10
    dawdle
    if ((RANDOM % 4)); then
        # The launcher then ends the other ranks.
        mapfile -t pids < <(sed -n 's/^rank . is //p' job.out | sort -n)
        pick "${pids[@]}"
        kill -KILL "$PICKED"
        rank_kills=$((rank_kills + 1)) verdict=aborted
        kill_daemons_at_random 3
        wait "$JOB" || :
        run ! grep failed job.out
    else
        touch stop
        kill_daemons_at_random 3
        await has_ended
        finish_job
    fi
    each_node spillway wait
    await verdict_is $verdict
    drained=$((drained + $(total_of_nodes drained_bytes)))
    returned=$("$(program soak)" verify "$FILE" journal "$seed" | tee /dev/stderr; exit "${PIPESTATUS[0]}")
    writes=$((writes + returned))
    kill_daemons "$WORK"
    unset "STARTED[-1]"
    rm -rf "$FILE" pfs/.*.spillway* journal stop "$SPILLWAY_SPOOL"
}

@test "random kills of ranks and daemons lose no write that returned" {
    local rounds rank_kills=0 daemon_kills=0 writes=0 drained=0
    RANDOM=${SOAK_SEED:-1}
    for ((rounds = 0; rank_kills + daemon_kills < ${SOAK_KILLS:-30}; rounds++)); do
        round
        ((rounds % 20 < 19)) || echo "# $((rank_kills + daemon_kills)) kills after $SECONDS s" >&3
    done
    echo "# $rounds jobs, $rank_kills kills of ranks and $daemon_kills of daemons and keepers;" \
        "all $writes writes that returned are in their files" >&3
    ((rank_kills > 0 && daemon_kills > 0 && drained > 0))
}

@test "the check notices a write that is missing" {
    touch stop
    staged 2 "$(program soak)" write "$FILE" journal 1 stop
    assert_staged
    "$(program soak)" verify "$FILE" journal 1
    truncate -s -8 "$FILE"
    run -1 "$(program soak)" verify "$FILE" journal 1
}
