#include "interpose/calls/read_write.h"

#include "interpose/calls/hand_over.h"
#include "interpose/calls/ordered.h"
#include "interpose/file/collective.h"
#include "interpose/file/fence.h"
#include "interpose/file/read.h"
#include "interpose/file/registry.h"
#include "interpose/file/sieve.h"
#include "interpose/file/write.h"

static int complete(struct handle *handle, const struct access *access)
{
    if (access->traits & NONBLOCKING)
        return mpi_finished_request(access->result, access->bytes);
    if (access->traits & BEGIN)
        handle->split = (struct split){access->traits, true, access->bytes};
    else
        mpi_set_status(access->result, access->bytes);
    return MPI_SUCCESS;
}

/* Open MPI tells of a write that failed by its count alone. */
static int write_by_mpi(struct handle *handle, struct access *access, enum reason reason)
{
    MPI_Status status;
    MPI_Count written = 0;
    void *wanted = access->result;
    mpi_set_status(&status, access->bytes);
    access->result = &status;
    int code = hand_over(handle, access, WRITE | AT | (access->traits & LARGE));
    access->result = wanted;
    if (code != MPI_SUCCESS)
        return code;
    PMPI_Get_elements_x(&status, MPI_BYTE, &written);
    access->bytes = MIN(MAX(written, 0), access->bytes);
    handle->tally.sums.direct[reason] += access->bytes;
    return MPI_SUCCESS;
}

/* A rank with bad arguments, or with a write that only MPI can make or judge, still takes part. A
 * write that can never reach the file must stay out of the log, where it would fail the drain. */
static int write_ourselves(struct handle *handle, struct access *access)
{
    struct error error;
    struct footprint footprint;
    int64_t end = access->located ? access->footprint.bounds.end : 0;
    bool regular = !access->mid_etype && pfs_file_may_reach(&handle->file, end);
    bool ours = regular && access_prepare_memory(access, &handle->gathered);
    if (!ours) {
        footprint = footprint_of_range((struct range){0, 0});
        stream_start(&access->stream, NULL, 0, 0, 0);
    }
    handle->collective_edges += access_is_collective(access);
    int result = (access_is_collective(access) ? collective_write
                  : handle->view.sieves        ? sieve_write
                                               : write_independent)(
        handle, &access->stream, ours ? &access->footprint : &footprint, &error);
    handle->collective_edges += access_is_collective(access);
    if (result == 0 && !ours)
        result = fence_range(handle, access->footprint.bounds, &error);
    if (result == 0 && !ours)
        result = sieve_give_way(handle, &error);
    if (result < 0)
        return handle_fail(handle, &error);
    if (access->class != MPI_SUCCESS)
        return access->class;
    int code = ours ? MPI_SUCCESS
                    : write_by_mpi(handle, access, regular ? REASON_memory : REASON_irregular);
    return code == MPI_SUCCESS ? complete(handle, access) : code;
}

static bool may_read_logs(const struct handle *handle)
{
    return handle->state == HANDLE_STAGED && (handle->amode & MPI_MODE_RDWR);
}

/* What is left of a collective read once the ranks have agreed to read apart. */
static int read_apart_by_mpi(struct handle *handle, struct access *access)
{
    unsigned traits = access->traits;
    MPI_Status status;
    MPI_Count got = 0;
    access->traits &= ~(unsigned)(ALL | BEGIN);
    access->call = call_with(access->traits);
    if (!(traits & BEGIN))
        return hand_over_fenced(handle, access, REASON_NONE);
    access->result = &status;
    mpi_set_status(&status, 0);
    int code = hand_over_fenced(handle, access, REASON_NONE);
    if (code == MPI_SUCCESS && PMPI_Get_elements_x(&status, MPI_BYTE, &got) == MPI_SUCCESS)
        handle->split = (struct split){traits, true, got};
    return code;
}

/* A nonblocking collective cannot agree on anything, so the view decides for all ranks. */
static int read_anyhow(struct handle *handle, struct access *access)
{
    bool together = access_is_collective(access);
    if (!may_read_logs(handle) || handle->atomic || !handle->view.native ||
        (access->traits & SHARED) ||
        (together ? !read_together_meets_logs(handle, &access->footprint)
                  : (access->traits & ALL) && handle->view.fine))
        return hand_over_fenced(handle, access, REASON_NONE);
    if (access->bytes == 0 || !access->located || !layout_ascends(handle->view.layout) ||
        !read_meets_logs(handle, &access->footprint) ||
        !access_prepare_memory(access, &handle->gathered))
        return read_apart_by_mpi(handle, access);
    struct error error;
    int64_t got;
    enum read_outcome outcome =
        read_stream(handle, &access->stream, &access->footprint, &got, &error);
    if (outcome != READ_DONE)
        return outcome == READ_FAILED ? handle_fail(handle, &error)
                                      : read_apart_by_mpi(handle, access);
    hand_over_follow_read(handle, access, got);
    access->bytes = got;
    return complete(handle, access);
}

static int dispatch(struct handle *handle, struct access *access)
{
    if (access->traits & READ)
        return read_anyhow(handle, access);
    if ((access->traits & SHARED) || access->unshared)
        return hand_over_fenced(handle, access, REASON_shared_pointer);
    if (handle->atomic || !handle->view.native)
        return hand_over_fenced(handle, access, handle->atomic ? REASON_atomic : REASON_datarep);
    if (handle->view.two_phase && (access->traits & ALL) && !access_is_collective(access))
        return hand_over_fenced(handle, access, REASON_independent);
    return write_ourselves(handle, access);
}

/* A call that fails leaves the individual pointer where it was. */
static int serve_tracked(struct handle *handle, struct access *access)
{
    if ((access->traits & (SHARED | ALL)) == (SHARED | ALL))
        ordered_place(handle, access);
    else if (access->unshared)
        ordered_claim(handle, access);
    access_locate(access, &handle->view, handle->split.traits != 0);
    MPI_Offset moved_to = handle->view.pointer;
    int code = dispatch(handle, access);
    if (code != MPI_SUCCESS && access_moves_pointer(access) && handle->view.pointer == moved_to)
        handle->view.pointer = access->offset;
    return code;
}

static int end_split(struct handle *handle, enum call call, word *arguments)
{
    pthread_mutex_lock(&handle->lock);
    struct split split = handle->split;
    handle->split.traits = 0;
    pthread_mutex_unlock(&handle->lock);
    /* Open MPI crashes on an end with no beginning. */
    if (!split.traits && handle->state != HANDLE_WATCHED)
        return mpi_raise(handle->mpi, MPI_ERR_IO);
    if (!split.traits)
        return forward(call, arguments);
    if (!split.ours)
        return forward(call_with((split.traits & ~(unsigned)(BEGIN | LARGE)) | END), arguments);
    mpi_set_status((MPI_Status *)arguments[2], split.bytes);
    return MPI_SUCCESS;
}

static int serve_access(struct handle *handle, enum call call, word *arguments)
{
    struct access access;
    access_unpack(&access, call, arguments);
    ordered_unshare(handle, &access);
    bool timed = handle->timed && (access.traits & WRITE);
    int64_t began_ns = timed ? now_ns() : 0;
    bool for_mpi = (access_moves_pointer(&access) && handle->view.mid_etype) ||
                   ((access.traits & READ) && !may_read_logs(handle));
    access_measure(&access, handle->mpi, for_mpi);
    pthread_mutex_lock(&handle->lock);
    int64_t fence_ns = handle->tally.times.fence_ns;
    int code = serve_tracked(handle, &access);
    if (timed)
        handle->tally.times.write_ns +=
            now_ns() - began_ns - (handle->tally.times.fence_ns - fence_ns);
    pthread_mutex_unlock(&handle->lock);
    layout_release(access.memory);
    return code == MPI_SUCCESS || access.raised ? code : mpi_raise(handle->mpi, code);
}

int serve_read_write(struct handle *handle, enum call call, word *arguments)
{
    if (call_traits(call) & END)
        return end_split(handle, call, arguments);
    bool unseen = handle->state != HANDLE_STAGED && (call_traits(call) & WRITE);
    if (unseen)
        registry_note_change(handle, CHANGE_BEGINS);
    int code = (handle->state == HANDLE_WATCHED ? hand_over_watched : serve_access)(handle, call,
                                                                                    arguments);
    if (unseen)
        registry_note_change(handle, CHANGE_ENDS);
    return code;
}
