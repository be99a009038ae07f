#!/bin/bash
# Runs a program whose files go on draining after it ends. The node's service does the draining,
# and the epilog keeps the job COMPLETING meanwhile, so a dependent job finds whole files:
#
#   job=$(sbatch --parsable example.sbatch ./simulate)
#   sbatch --dependency=afterok:$job --wrap 'spillway wait result.h5 && ./analyse result.h5'
#
# The job's exit status cannot tell of a drain that fails later; `spillway wait FILE` does.
#
#SBATCH --job-name=spillway-example
#SBATCH --ntasks=4
set -euo pipefail

export SPILLWAY_CLOSE=detach
# Where srun starts MPI programs: srun spillway run "$@"
spillway run mpiexec -n "$SLURM_NTASKS" "$@"
