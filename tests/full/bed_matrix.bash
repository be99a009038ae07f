# shellcheck shell=bash

# bed_matrix COMMAND...: runs it on strict beds of 2 and 4 nodes, in both placements, with each
# node's drain held back in turn. Without BED_SOAK it takes one case for each number of nodes, and
# a test's number picks which, so that the tests of a file cover different ones.
bed_matrix() {
    local nodes placement held cases=(block turn)
    for nodes in 2 4; do
        bed_up "$nodes" --mode strict
        start_nodes
        for placement in 0 1; do
            for ((held = 0; held < nodes; held++)); do
                if [[ -z ${BED_SOAK-} ]]; then
                    ((placement == (BATS_TEST_NUMBER + nodes / 2) % 2)) || continue
                    ((held == BATS_TEST_NUMBER % nodes)) || continue
                fi
                echo "$nodes nodes, placement ${cases[placement]}, node $held held back"
                on_node "$held" spillway pause
                # With one rank a node the placements would be the same.
                RANKS=$((2 * nodes)) PLACEMENT=${cases[placement]} "$@"
                on_node "$held" spillway resume
                rm -f "$BED"/mnt0/*
            done
        done
        kill_daemons "$WORK"
        bed_down
    done
}
