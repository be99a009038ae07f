# The atoms of lammps.in.
#
#   awk -f lammps.awk                  prints the data file
#   awk -v steps="0 4" -f lammps.awk   prints the dump of those time steps
function start(id, axis) { return int((id - 1) / side ^ axis) % side + 0.5 }
function speed(id, axis) { return ((id * (axis + 3)) % 17 - 8) / 4 }
function place(id, axis, step) { return start(id, axis) + speed(id, axis) * step / 16 }

function data_file(    id) {
    printf "free atoms\n\n%d atoms\n1 atom types\n", atoms
    printf "0 %d xlo xhi\n0 %d ylo yhi\n0 %d zlo zhi\n", side, side, side
    print "\nMasses\n\n1 1.0\n\nAtoms\n"
    for (id = 1; id <= atoms; id++) print id, 1, start(id, 0), start(id, 1), start(id, 2)
    print "\nVelocities\n"
    for (id = 1; id <= atoms; id++) print id, speed(id, 0), speed(id, 1), speed(id, 2)
}

function dump(step,    id, axis) {
    printf "ITEM: TIMESTEP\n%d\nITEM: NUMBER OF ATOMS\n%d\n", step, atoms
    print "ITEM: BOX BOUNDS pp pp pp"
    for (axis = 0; axis < 3; axis++) print 0, side
    print "ITEM: ATOMS id xu yu zu"
    for (id = 1; id <= atoms; id++)
        printf "%d %.6f %.6f %.6f \n", id, place(id, 0, step), place(id, 1, step), place(id, 2, step)
}

BEGIN {
    side = 16
    atoms = side ^ 3
    count = split(steps, list)
    if (!count) data_file()
    for (i = 1; i <= count; i++) dump(list[i])
}
