# Chance for the kill soaks. Setting RANDOM seeds it, and a subshell would not advance it.
# shellcheck shell=bash

# pick WORD...: sets PICKED.
pick() {
    shift $((RANDOM % $#))
    PICKED=$1
}

one_in() { ((RANDOM % $1 == 0)); }

dawdle() { sleep "0.0$((RANDOM % 10))$((RANDOM % 10))"; }

choose_settings() {
    pick immediate immediate onclose && export SPILLWAY_FLUSH=$PICKED
    pick 1M 8M 64M && export SPILLWAY_CAPACITY=$PICKED
    pick global local && export SPILLWAY_SYNC=$PICKED
    pick 0 0 8 && export SPILLWAY_FENCE_LIMIT=$PICKED
    pick enable enable disable && export SPILLWAY_DISCARD=$PICKED
}

chosen_settings() { printenv SPILLWAY_{FLUSH,CAPACITY,SYNC,FENCE_LIMIT,DISCARD} | xargs; }
