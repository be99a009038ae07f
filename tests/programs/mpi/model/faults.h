/* What the MPI libraries get wrong by themselves, and so is kept out of the calls that reach them.
 * docs/mpi-io.md has an example of each. */
#pragma once

#include "tests/programs/mpi/model/model.h"

#ifdef OPEN_MPI
enum {
    BAD_IN_ANY_VIEW = 0,
    BAD_IN_FORWARDED_VIEW = 0,
    BAD_IN_FORWARDED_MEMORY = HAS_EMPTY_TYPE | HAS_SHORT_EXTENT,
    BAD_AT_OVERLAPPING_READS = true,
    BAD_AT_SEEK_END = true,
    BAD_AT_NONBLOCKING_PAST_END = true,
    BAD_AT_PREALLOCATE = true,
    BAD_AT_SECOND_OPEN = true,
    BAD_AT_SEVERAL_AGGREGATORS = true,
    BAD_AT_POINTER_AFTER_UNSIEVED_READ = false,
    HAS_TWO_PHASE_NONBLOCKING = false,
};
#else
enum {
    BAD_IN_ANY_VIEW =
        HAS_LARGE_COUNTS | HAS_PAIR | HAS_NESTED_EMPTY | HAS_MOVED_BOUND | HAS_BOUNDED_FIELD,
    BAD_IN_FORWARDED_VIEW = BAD_IN_ANY_VIEW | HAS_SHORT_EXTENT | HAS_NESTED_RESIZE | HAS_NESTED_GAP,
    BAD_IN_FORWARDED_MEMORY = BAD_IN_FORWARDED_VIEW | HAS_NEGATIVE_OFFSET,
    BAD_AT_OVERLAPPING_READS = false,
    BAD_AT_SEEK_END = false,
    BAD_AT_NONBLOCKING_PAST_END = false,
    BAD_AT_PREALLOCATE = false,
    BAD_AT_SECOND_OPEN = false,
    BAD_AT_SEVERAL_AGGREGATORS = false,
    BAD_AT_POINTER_AFTER_UNSIEVED_READ = true,
    HAS_TWO_PHASE_NONBLOCKING = true,
};
#endif

/* Whether Spillway only watches the handle, and leaves even its pointer to MPI. */
static inline bool forwards_all(const struct model *model, const struct handle *handle)
{
    return model->native || handle->disabled || handle->mode & MPI_MODE_RDONLY;
}

/* Whether MPI itself, not Spillway, moves the bytes of an explicit-offset write. */
static inline bool forwards_writes(const struct model *model, const struct handle *handle)
{
    return forwards_all(model, handle) || handle->atomic || handle->external;
}

/* Whether MPI may get a nonblocking collective write, for its fine pieces. */
static inline bool may_forward_nonblocking(const struct model *model, const struct handle *handle)
{
    return HAS_TWO_PHASE_NONBLOCKING && model->nodes > 1 && !handle->same_views &&
           !handle->needs_syncs;
}

/* Two handles with the same leader end up with one shared pointer. */
static inline bool mpi_can_share_pointer(const struct model *model, const struct handle *handle)
{
    return handle == model->handles ? !handle->pointer_reset : handle->leader[0] == NOBODY;
}

static inline bool mpi_can_use_views(const struct model *model, const struct handle *handle)
{
    for (int rank = 0; rank < model->ranks; rank++)
        if (handle->views[rank].filetype.traits & BAD_IN_FORWARDED_VIEW)
            return false;
    return true;
}
