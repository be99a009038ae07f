# Plays a batch scheduler. A job is the processes of this test that have certain variables. Load it
# after faults.
# shellcheck shell=bash

# within 'VARIABLE=VALUE...' COMMAND...: as a part of that job.
within() {
    local -a variables
    read -ra variables <<<"$1"
    local -x "${variables[@]}"
    "${@:2}"
}

# signal_job SIGNAL 'VARIABLE=VALUE...': fails if the job has no process.
signal_job() {
    local pid variable pids=()
    # shellcheck disable=SC2013 # they are numbers
    for pid in $(grep -lsxzF "FAULTS=$FAULTS" /proc/[0-9]*/environ | cut -d/ -f3); do
        for variable in $2; do grep -qsxzF "$variable" "/proc/$pid/environ" || continue 2; done
        pids+=("$pid")
    done
    ((${#pids[@]})) || return
    kill "-$1" "${pids[@]}" 2>/dev/null || :
    [[ $1 != KILL ]] || for pid in "${pids[@]}"; do await is_gone "$pid"; done
}

# end_job 'VARIABLE=VALUE...': SIGKILL, also for the daemons that its dying ranks start.
end_job() { while signal_job KILL "$1"; do :; done; }
