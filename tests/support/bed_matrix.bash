# Load it after bed and bed_kinds.
# shellcheck shell=bash

teardown() {
    servers_down
    bed_teardown
}

# with_node_held NODE COMMAND...
with_node_held() {
    start_nodes
    on_node "$1" spillway pause
    "${@:2}"
}

# bed_matrix COMMAND...: runs it on beds of BED_KIND (strict) with 2 and 4 nodes, in both
# placements, with each node's drain held back in turn: twelve cases, or four on NFS, which has two
# nodes. Without BED_SOAK it takes only one, which the test's number picks, so that the tests of a
# file cover different ones. CASE counts them.
bed_matrix() {
    local nodes placement held number=$BATS_TEST_NUMBER placements=(block turn) counts=(2 4)
    ((EUID == 0)) || skip "the test bed needs root"
    CASE=0
    [[ ${BED_SOAK-} ]] || counts=($((4 - number % 2 * 2)))
    [[ ${BED_KIND-} != nfs* ]] || counts=(2)
    for nodes in "${counts[@]}"; do
        servers_up "${BED_KIND:-strict}" "$nodes"
        for placement in 0 1; do
            for ((held = 0; held < nodes; held++)); do
                if [[ ${BED_SOAK-} ]]; then
                    echo "# $KIND, $nodes nodes, ${placements[placement]}, node $held held back" >&3
                elif ((placement != number / 2 % 2 || held != (number + 1) / 2 % nodes)); then
                    continue
                fi
                PLACEMENT=${placements[placement]} on_bed with_node_held "$held" "$@"
                CASE=$((CASE + 1))
            done
        done
        servers_down
    done
    unset NODES
}

# client_matrix NAME SCENARIO...: with one rank a node the placements would be the same.
client_matrix() {
    export RANKS=5
    use_client "$1"
    write_natively "${@:2}"
    bed_matrix same_as_native "${@:2}"
}
