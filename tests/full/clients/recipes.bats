#!/usr/bin/env bats
# The recipes of docs/using.md, with the flags that its table gives. The daemon is paused, so data
# that is still pending after the job shows that none of the job's calls waited for the drain.

load ../../support/helpers
load ../../support/clients

# cell PROGRAM COLUMN: the code in that cell of the table.
# shellcheck disable=SC2016
cell() {
    sed -n '/^## Recipes/,/^## /p' "$ROOT/docs/using.md" | grep "^| $1 |" | cut -d '|' -f "$(($2 + 1))" |
        grep -oP '`\K[^`]+(?=`(\W|$))'
}

# by_recipe PROGRAM RANKS COMMAND...: `detach` is `finalize` without the wait at the job's end.
by_recipe() {
    local flags
    read -ra flags < <(cell "$1" 3)
    start_paused_nodes
    native "$2" spillway run "${flags[@]/=finalize/=detach}" "${@:3}"
}

# checkpoint PROGRAM CLIENT BYTES
checkpoint() {
    use_client "$2"
    by_recipe "$1" 2 "${CLIENT[@]}" write checkpoint
    status_is ".totals.pending_bytes >= $3"
    spillway wait "checkpoint.$SUFFIX"
    native 1 "${CLIENT[@]}" check checkpoint
}

@test "recipe: HDF5" { checkpoint HDF5 hdf5 $((4 * 240 * 300)); }
@test "recipe: h5py" { checkpoint h5py h5py $((4 * 120 * 600)); }
@test "recipe: netCDF-4" { checkpoint netCDF-4 netcdf4 $((4 * 24 * 1200)); }
@test "recipe: PnetCDF" { checkpoint PnetCDF pnetcdf $((4 * 120 * 600)); }

@test "recipe: PETSc" {
    PETSC_OPTIONS=$(cell PETSc 2) checkpoint PETSc petsc4py $((8 * 120 * 600))
}

@test "recipe: LAMMPS" {
    need_lammps
    awk -f "$CLIENTS/lammps.awk" >atoms.data
    sed '/^undump/q' "$CLIENTS/lammps.in" >dumps.in
    grep -qF "$(cell LAMMPS 2 | head -n 1)" dumps.in
    by_recipe LAMMPS 2 lmp -in dumps.in -var atoms atoms.data -log none -screen none
    awk -v steps="0 4 8 12" -f "$CLIENTS/lammps.awk" >expected
    status_is ".totals.pending_bytes >= $(stat -c %s expected)"
    spillway wait early.mpiio
    cmp expected early.mpiio
}
