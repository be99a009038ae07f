#!/usr/bin/env bats
# The recipes of docs/using.md, under `--overlap`. The daemon is paused, so data
# that is still pending after the job shows that none of the job's calls waited for the drain.

load ../../support/helpers
load ../../support/clients

# cell PROGRAM: the code in that program's row of the table.
# shellcheck disable=SC2016
cell() {
    sed -n '/^## Recipes/,/^## /p' "$ROOT/docs/using.md" | grep "^| $1 |" | cut -d '|' -f 3 |
        grep -oP '`\K[^`]+(?=`(\W|$))'
}

# by_recipe COMMAND...: `detach` is `finalize` without the wait at the job's end.
by_recipe() {
    start_paused_nodes
    native 2 spillway run --overlap --close=detach "$@"
}

# checkpoint CLIENT BYTES
checkpoint() {
    use_client "$1"
    by_recipe "${CLIENT[@]}" write checkpoint
    status_is ".totals.pending_bytes >= $2"
    spillway wait "checkpoint.$SUFFIX"
    native 1 "${CLIENT[@]}" check checkpoint
}

@test "recipe: HDF5" { checkpoint hdf5 $((4 * 240 * 300)); }
@test "recipe: h5py" { checkpoint h5py $((4 * 120 * 600)); }
@test "recipe: netCDF-4" { checkpoint netcdf4 $((4 * 24 * 1200)); }
@test "recipe: PnetCDF" { checkpoint pnetcdf $((4 * 120 * 600)); }

@test "recipe: PETSc" {
    PETSC_OPTIONS=$(cell PETSc) checkpoint petsc4py $((8 * 120 * 600))
}

@test "recipe: LAMMPS" {
    need_lammps
    awk -f "$CLIENTS/lammps.awk" >atoms.data
    sed '/^undump/q' "$CLIENTS/lammps.in" >dumps.in
    grep -qF "$(cell LAMMPS | head -n 1)" dumps.in
    by_recipe lmp -in dumps.in -var atoms atoms.data -log none -screen none
    awk -v steps="0 4 8 12" -f "$CLIENTS/lammps.awk" >expected
    status_is ".totals.pending_bytes >= $(stat -c %s expected)"
    spillway wait early.mpiio
    cmp expected early.mpiio
}
