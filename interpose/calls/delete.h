/* MPI_File_delete. */
#pragma once

#include "interpose/mpi/bridge.h"

int serve_delete(word *arguments);
