/* Every form of read and write behind one function. */
#pragma once

#include "tests/programs/mpi/model/model.h"

enum place { AT_OFFSET, AT_POINTER, AT_SHARED, PLACES };
enum manner { ALONE, NONBLOCKING, COLLECTIVE, SPLIT, NONBLOCKING_COLLECTIVE, MANNERS };

struct form {
    bool writes;
    enum place place;
    enum manner manner; /* the shared pointer has no nonblocking collective form */
    bool large;         /* the `_c` twin, where the MPI has it */
};

static inline bool form_is_nonblocking(struct form form)
{
    return form.manner == NONBLOCKING || form.manner == NONBLOCKING_COLLECTIVE;
}

struct arguments {
    MPI_File file;
    MPI_Offset offset;
    void *buffer;
    int count;
    MPI_Datatype type;
};

void form_trace(struct form form, int handle);
/* Returns when the access is complete. */
void form_call(struct form form, struct arguments arguments, MPI_Status *status);
