# shellcheck shell=bash

# bed_matrix COMMAND...: runs it on strict beds of 2 and 4 nodes, in both placements, with each
# node's drain held back in turn: twelve cases. Without BED_SOAK it takes only one, which the
# test's number picks, so that the tests of a file cover different ones.
bed_matrix() {
    local nodes placement held number=$BATS_TEST_NUMBER placements=(block turn)
    for nodes in 2 4; do
        [[ ${BED_SOAK-} ]] || ((nodes == 4 - number % 2 * 2)) || continue
        bed_up "$nodes" --mode strict
        start_nodes
        for placement in 0 1; do
            for ((held = 0; held < nodes; held++)); do
                if [[ ${BED_SOAK-} ]]; then
                    echo "# $nodes nodes, ${placements[placement]}, node $held held back" >&3
                elif ((placement != number / 2 % 2 || held != (number + 1) / 2 % nodes)); then
                    continue
                fi
                on_node "$held" spillway pause
                # With one rank a node the placements would be the same.
                RANKS=5 PLACEMENT=${placements[placement]} "$@"
                on_node "$held" spillway resume
                rm -f "$BED"/mnt0/*
            done
        done
        kill_daemons "$WORK"
        bed_down
    done
}
