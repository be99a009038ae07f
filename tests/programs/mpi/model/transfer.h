/* One rank's part in a read or a write. */
#pragma once

#include "tests/programs/mpi/model/calls.h"

struct transfer {
    bool active;
    int64_t offset; /* in etypes */
    struct typemap memory;
    int count;
    bool from_bottom;
    bool wants_status;
    struct typemap pieces; /* of the file */
};

/* Makes this rank's call and checks what it did. A write is already in the image. */
void transfer_run(const struct model *model, const struct handle *handle, struct form form,
                  const struct transfer *transfer);
