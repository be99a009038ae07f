/* MPI gets the explicit-offset form of a call that uses the individual pointer, because the library
 * keeps that pointer. An offset cannot lie inside an etype, so there MPI is lent the pointer. */
#include "interpose/calls/hand_over.h"

#include "interpose/file/fence.h"
#include "interpose/file/refresh.h"
#include "interpose/file/sieve.h"
#include "interpose/types/datatype.h"

int hand_over(struct handle *handle, struct access *access, unsigned traits)
{
    bool lends_pointer = access->mid_etype && access_moves_pointer(access);
    if (lends_pointer) {
        traits &= ~(unsigned)AT;
        if (!handle->view.mid_etype)
            (void)REAL(File_seek, (word)handle->mpi, handle->view.pointer, MPI_SEEK_SET);
    }
    word arguments[6] = {(word)handle->mpi, access->offset};
    word *rest = arguments + (traits & AT ? 2 : 1);
    rest[0] = (word)access->buffer;
    rest[1] = access->count;
    rest[2] = (word)access->type;
    rest[3] = (word)access->result;
    if (traits & SHARED)
        handle->view.knows_shared = false;
    if (traits & WRITE) {
        handle->direct.forwarded = true;
        direct_note_change(&handle->direct, handle_board(handle), CHANGE_BEGINS);
    }
    pthread_mutex_unlock(&handle->lock);
    int code = forward(traits == access->traits ? access->call : call_with(traits), arguments);
    pthread_mutex_lock(&handle->lock);
    if (traits & WRITE)
        direct_note_change(&handle->direct, handle_board(handle), CHANGE_ENDS);
    if (code == MPI_SUCCESS && lends_pointer) {
        handle->view.mid_etype = true;
        (void)REAL(File_get_position, (word)handle->mpi, (word)&handle->view.pointer);
    }
    if (code == MPI_SUCCESS && (traits & BEGIN))
        handle->split = (struct split){.traits = traits};
    access->raised = code != MPI_SUCCESS;
    return code;
}

#ifdef MPICH_NAME
/* ROMIO stops the pointer at the end of the file if neither the view nor the buffer has gaps. */
void hand_over_follow_read(struct handle *handle, const struct access *access, int64_t got)
{
    if (access->traits & (AT | SHARED | NONBLOCKING | BEGIN))
        return;
    if (got < 0 || got >= access->bytes || !access->located ||
        !layout_is_dense(handle->view.layout))
        return;
    struct layout *memory = datatype_layout(access->type);
    if (memory && layout_is_dense(memory))
        handle->view.pointer -= (access->bytes - got) / handle->view.etype_size;
    layout_release(memory);
}
#else
void hand_over_follow_read(struct handle *handle, const struct access *access, int64_t got)
{
    (void)handle, (void)access, (void)got;
}
#endif

/* On NFS, ROMIO never unlocks the file after an empty access whose type has gaps. */
static void make_empty(struct access *access)
{
    access->count = 0;
    access->type = MPI_BYTE;
}

int hand_over_fenced(struct handle *handle, struct access *access, enum reason reason)
{
    struct error error;
    bool reading = access->traits & READ;
    /* MPI's write may rewrite the holes in its span. */
    if (!reading)
        access->footprint = footprint_of_range(access->footprint.bounds);
    /* In a collective, this rank may read for others, so it must not take the size until their
     * bytes have drained. A nonblocking one cannot ask them, and waits for all that is pending. */
    if (handle->multi_node && (access->traits & ALL) && !access_is_collective(access))
        access->footprint = footprint_of_range(WHOLE_FILE);
    int result = access_is_collective(access)
                     ? fence_together(handle, &access->footprint, reading, &error)
                     : fence(handle, &access->footprint, reading, &error);
    if (handle->multi_node && access_is_collective(access))
        team_barrier(&handle->team);
    if (result == 0 && !reading)
        result = sieve_give_way(handle, &error);
    /* A write may read the holes in its span. */
    if (result == 0)
        result = refresh_before_read(
            handle, access->traits & ALL ? WHOLE_FILE : access->footprint.bounds, &error);
    int class = result < 0 ? handle_fail(handle, &error) : access->class;
    /* The others are in MPI's collective by now, so this rank must join them, with nothing. */
    if (result < 0 && (access->traits & ALL) && access->class == MPI_SUCCESS)
        make_empty(access);
    else if (class != MPI_SUCCESS)
        return class;
    if (access->memory && (access->count == 0 || layout_size(access->memory) == 0))
        make_empty(access);

    MPI_Status status;
    bool follows = !(access->traits & (WRITE | AT | SHARED | NONBLOCKING | BEGIN));
    if (follows && access->result == MPI_STATUS_IGNORE)
        access->result = &status;
    int code = hand_over(handle, access, access->traits | (access->traits & SHARED ? 0 : AT));
    MPI_Count got = 0;
    if (code == MPI_SUCCESS && class == MPI_SUCCESS && follows &&
        PMPI_Get_elements_x(access->result, MPI_BYTE, &got) == MPI_SUCCESS)
        hand_over_follow_read(handle, access, got);
    if (code == MPI_SUCCESS && class == MPI_SUCCESS && !reading)
        handle->tally.sums.direct[reason] += access->bytes;
    return code == MPI_SUCCESS ? class : code;
}

int hand_over_watched(struct handle *handle, enum call call, word *arguments)
{
    struct error error;
    pthread_mutex_lock(&handle->lock);
    int result = fence_range(handle, WHOLE_FILE, &error);
    pthread_mutex_unlock(&handle->lock);
    if (result < 0) {
        /* The others may be in MPI's collective by now, so this rank must join them. */
        word *count = arguments + (call_traits(call) & AT ? 3 : 2);
        count[0] = 0;
        count[1] = (word)MPI_BYTE; /* as in make_empty */
        if (call_traits(call) & ALL)
            (void)forward(call, arguments);
        return mpi_raise(handle->mpi, handle_fail(handle, &error));
    }
    if (call_traits(call) & READ)
        return forward(call, arguments);
    int64_t began_ns = now_ns();
    int code = forward(call, arguments);
    if (code == MPI_SUCCESS && report_is_wanted()) {
        struct access access;
        access_unpack(&access, call, arguments);
        access_measure(&access, handle->mpi, true);
        pthread_mutex_lock(&handle->lock);
        handle->tally.sums.direct[handle->reason] += access.bytes;
        handle->tally.times.write_ns += now_ns() - began_ns;
        pthread_mutex_unlock(&handle->lock);
    }
    return code;
}
