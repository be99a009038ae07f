/* An MPI that is neither MPICH nor Open MPI, with just enough calls to write a file. */
#pragma once

#include <stdint.h>

/* Handles use all 64 bits, so that one cut short on its way is noticed. */
#define STRANGE_WORLD UINT64_C(0xa100000000000001)
#define STRANGE_BYTE UINT64_C(0xa200000000000002)
#define STRANGE_NO_INFO UINT64_C(0xa300000000000003)

int MPI_File_open(uint64_t comm, const char *name, int mode, uint64_t info, uint64_t *file);
int MPI_File_write_at_all(uint64_t file, int64_t offset, const void *bytes, int count,
                          uint64_t type, int *written);
int MPI_File_close(uint64_t *file);
int MPI_Finalize(void);
