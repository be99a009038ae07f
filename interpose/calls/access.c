/* Turns any data access into a place in the view, a buffer and a type, and then stages it, or
 * fences and hands it to MPI. MPI gets the explicit-offset form of a call that uses the individual
 * pointer, because the library keeps that pointer. */
#include "interpose/calls/access.h"

#include "interpose/file/write.h"
#include "interpose/types/datatype.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct access {
    enum call call;
    unsigned traits;
    MPI_Offset offset; /* in etypes */
    void *buffer;
    int64_t count;
    MPI_Datatype type;
    void *result; /* a status, a request, or nothing */

    int class;   /* what is wrong with the arguments, or MPI_SUCCESS */
    bool raised; /* and the error handler has been called */
    int64_t bytes;
    struct layout *memory; /* NULL if it is not needed or cannot be decoded */
    bool located;          /* `stream` and `footprint` are exact */
    struct stream stream;
    struct footprint footprint;
};

static void unpack(struct access *access, enum call call, const word *arguments)
{
    unsigned traits = call_traits(call);
    const word *rest = arguments + (traits & AT ? 2 : 1);
    access->call = call;
    access->traits = traits;
    access->offset = traits & AT ? arguments[1] : 0;
    access->buffer = (void *)rest[0];
    access->count = traits & LARGE ? rest[1] : (int)rest[1];
    access->type = (MPI_Datatype)rest[2];
    access->result = traits & BEGIN ? MPI_STATUS_IGNORE : (void *)rest[3];
    access->class = MPI_SUCCESS;
    access->raised = access->located = false;
    access->bytes = 0;
    access->memory = NULL;
}

static bool is_collective(const struct access *access)
{
    return (access->traits & (ALL | NONBLOCKING)) == ALL;
}

/* Only MPI can tell whether a type is valid and committed, so it gets an empty write of each. */
static void measure(struct handle *handle, struct access *access)
{
    MPI_Count size = 0;
    if (access->count < 0)
        access->class = MPI_ERR_COUNT;
    else if (access->type == MPI_DATATYPE_NULL || !access->type)
        access->class = MPI_ERR_TYPE;
    else if (access->offset < 0)
        access->class = MPI_ERR_ARG;
    else if ((access->traits & (WRITE | SHARED)) != WRITE || handle->kind == HANDLE_WATCHED)
        access->class = PMPI_Type_size_x(access->type, &size);
    else if (!(access->memory = datatype_cached(access->type))) {
        access->class = REAL(File_write_at, (word)handle->file, 0, (word)access->buffer, 0,
                             (word)access->type, (word)MPI_STATUS_IGNORE);
        access->raised = access->class != MPI_SUCCESS;
        if (!access->raised && !(access->memory = datatype_layout(access->type)))
            PMPI_Type_size_x(access->type, &size);
    }
    if (access->memory)
        size = layout_size(access->memory);
    if (size < 0 || __builtin_mul_overflow(access->count, size, &access->bytes))
        access->class = MPI_ERR_ARG;
    if (access->class != MPI_SUCCESS)
        access->bytes = 0;
}

/* Finds the access's bytes in the file, and moves the individual pointer past them. */
static void locate(struct handle *handle, struct access *access)
{
    const struct view *view = &handle->view;
    if (!(access->traits & (AT | SHARED)))
        access->offset = handle->pointer;
    if (access->class == MPI_SUCCESS && (access->traits & BEGIN) && handle->split.traits)
        access->class = MPI_ERR_IO;
    if (access->class == MPI_SUCCESS && view->etype_size > 1 && access->bytes % view->etype_size)
        access->class = MPI_ERR_IO;
    bool exact = view->layout && view->native && !(access->traits & SHARED);
    /* A view with no bytes takes none. */
    if (access->class != MPI_SUCCESS || (exact && layout_size(view->layout) == 0))
        access->bytes = 0;
    int64_t index = 0;
    if (exact && access->bytes > 0 &&
        (__builtin_mul_overflow(access->offset, view->etype_size, &index) ||
         !stream_start(&access->stream, view->layout, view->displacement, index, access->bytes) ||
         !stream_footprint(&access->stream, &access->footprint))) {
        access->class = MPI_ERR_ARG;
        access->bytes = 0;
    }
    access->located = exact || access->bytes == 0;
    if (access->bytes == 0)
        stream_start(&access->stream, NULL, 0, 0, 0);
    if (access->bytes == 0 || !exact)
        access->footprint = footprint_of_range(access->bytes ? WHOLE_FILE : (struct range){0, 0});
    if (!(access->traits & (AT | SHARED)) && view->etype_size > 0)
        handle->pointer += access->bytes / view->etype_size;
}

/* The kernel reads the mask before it looks at the invalid first argument, so this changes nothing
 * and tells whether the processor can read the address. Device memory is mapped without access. */
static bool is_host_memory(const struct access *access)
{
    const struct stream *stream = &access->stream;
    intptr_t first = stream->dense ? (intptr_t)stream->dense
                                   : (intptr_t)access->buffer + layout_offset_of(access->memory, 0);
    int saved = errno;
    bool readable =
        first >= 4096 &&
        (syscall(SYS_rt_sigprocmask, -1, first & ~(intptr_t)7, NULL, 8) == 0 || errno != EFAULT);
    errno = saved;
    return readable;
}

static bool prepare_memory(struct handle *handle, struct access *access)
{
    if (access->bytes == 0)
        return true;
    if (!access->memory || !access->located)
        return false;
    stream_set_memory(&access->stream, access->memory, access->buffer);
    if (!access->stream.dense && !handle->gathered)
        handle->gathered = malloc(STREAM_GATHER_SIZE);
    access->stream.gathered = handle->gathered;
    return (access->stream.dense || handle->gathered) && is_host_memory(access);
}

/* Releases the lock meanwhile. */
static int hand_over(struct handle *handle, struct access *access, unsigned traits)
{
    word arguments[6] = {(word)handle->file, access->offset};
    word *rest = arguments + (traits & AT ? 2 : 1);
    rest[0] = (word)access->buffer;
    rest[1] = access->count;
    rest[2] = (word)access->type;
    rest[3] = (word)access->result;
    if (traits & WRITE) {
        handle->forwarded = true;
        write_touch(handle);
    }
    pthread_mutex_unlock(&handle->lock);
    int code = forward(traits == access->traits ? access->call : call_with(traits), arguments);
    pthread_mutex_lock(&handle->lock);
    if (traits & WRITE)
        write_touch(handle);
    if (code == MPI_SUCCESS && (traits & BEGIN))
        handle->split = (struct split){.traits = traits};
    access->raised = code != MPI_SUCCESS;
    return code;
}

#ifdef MPICH_NAME
/* ROMIO stops the pointer at the end of the file if neither the view nor the buffer has gaps. */
static void follow_short_read(struct handle *handle, const struct access *access)
{
    MPI_Count got = 0;
    PMPI_Get_elements_x(access->result, MPI_BYTE, &got);
    if (got < 0 || got >= access->bytes || !access->located ||
        !layout_is_dense(handle->view.layout))
        return;
    struct layout *memory = datatype_layout(access->type);
    if (memory && layout_is_dense(memory))
        handle->pointer -= (access->bytes - got) / handle->view.etype_size;
    layout_release(memory);
}
#else
#define follow_short_read(handle, access) ((void)0)
#endif

static int fence_and_forward(struct handle *handle, struct access *access, enum reason reason)
{
    struct error error;
    bool reading = access->traits & READ;
    /* MPI's write may rewrite the holes in its span. */
    if (!reading)
        access->footprint = footprint_of_range(access->footprint.bounds);
    /* In a collective, this rank may read for others, so it must not take the size until their
     * bytes have drained. A nonblocking one cannot ask them, and waits for all that is pending. */
    if (handle->wide && (access->traits & ALL) && !is_collective(access))
        access->footprint = footprint_of_range(WHOLE_FILE);
    int result = is_collective(access) ? fence_together(handle, &access->footprint, reading, &error)
                                       : fence(handle, &access->footprint, reading, &error);
    if (handle->wide && is_collective(access))
        team_barrier(&handle->team);
    /* A write may read the holes in its span. */
    if (result == 0)
        result = fence_for_size(
            handle, access->traits & ALL ? INT64_MAX : access->footprint.bounds.end, &error);
    int class = result < 0 ? handle_fail(handle, &error) : access->class;
    /* The others are in MPI's collective by now, so this rank must join them, with nothing. */
    if (result < 0 && (access->traits & ALL) && access->class == MPI_SUCCESS)
        access->count = 0;
    else if (class != MPI_SUCCESS)
        return class;

    MPI_Status status;
    bool follows = !(access->traits & (WRITE | AT | SHARED | NONBLOCKING | BEGIN));
    if (follows && access->result == MPI_STATUS_IGNORE)
        access->result = &status;
    int code = hand_over(handle, access, access->traits | (access->traits & SHARED ? 0 : AT));
    if (code == MPI_SUCCESS && class == MPI_SUCCESS && follows)
        follow_short_read(handle, access);
    if (code == MPI_SUCCESS && class == MPI_SUCCESS && !reading)
        handle->tally.sums.direct[reason] += access->bytes;
    return code == MPI_SUCCESS ? class : code;
}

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

/* A rank with bad arguments, or with a buffer that only MPI can read, still takes part. */
static int stage(struct handle *handle, struct access *access)
{
    struct error error;
    struct footprint footprint;
    bool ours = prepare_memory(handle, access);
    if (!ours) {
        footprint = footprint_of_range((struct range){0, 0});
        stream_start(&access->stream, NULL, 0, 0, 0);
    }
    int result = (is_collective(access) ? write_collective : write_independent)(
        handle, &access->stream, ours ? &access->footprint : &footprint, &error);
    if (result == 0 && !ours)
        result = fence_range(handle, access->footprint.bounds, &error);
    if (result < 0)
        return handle_fail(handle, &error);
    if (access->class != MPI_SUCCESS)
        return access->class;
    if (!ours) {
        void *wanted = access->result;
        access->result = MPI_STATUS_IGNORE;
        int code = hand_over(handle, access, WRITE | AT | (access->traits & LARGE));
        access->result = wanted;
        if (code != MPI_SUCCESS)
            return code;
        handle->tally.sums.direct[REASON_memory] += access->bytes;
    }
    return complete(handle, access);
}

static int route(struct handle *handle, struct access *access)
{
    if (access->traits & READ)
        return fence_and_forward(handle, access, REASON_NONE);
    if (access->traits & SHARED)
        return fence_and_forward(handle, access, REASON_shared_pointer);
    if (handle->atomic || !handle->view.native)
        return fence_and_forward(handle, access, handle->atomic ? REASON_atomic : REASON_datarep);
    return stage(handle, access);
}

/* A call that fails leaves the individual pointer where it was. */
static int serve_tracked(struct handle *handle, struct access *access)
{
    locate(handle, access);
    MPI_Offset moved_to = handle->pointer;
    int code = route(handle, access);
    if (code != MPI_SUCCESS && !(access->traits & (AT | SHARED)) && handle->pointer == moved_to)
        handle->pointer = access->offset;
    return code;
}

static int end_split(struct handle *handle, enum call call, word *arguments)
{
    pthread_mutex_lock(&handle->lock);
    struct split split = handle->split;
    handle->split.traits = 0;
    pthread_mutex_unlock(&handle->lock);
    /* Open MPI crashes on an end with no beginning. */
    if (!split.traits && handle->kind != HANDLE_WATCHED)
        return mpi_raise(handle->file, MPI_ERR_IO);
    if (!split.traits)
        return forward(call, arguments);
    if (!split.ours)
        return forward(call_with((split.traits & ~(unsigned)(BEGIN | LARGE)) | END), arguments);
    mpi_set_status((MPI_Status *)arguments[2], split.bytes);
    return MPI_SUCCESS;
}

static int access_watched(struct handle *handle, enum call call, word *arguments)
{
    struct error error;
    pthread_mutex_lock(&handle->lock);
    int result = fence_range(handle, WHOLE_FILE, &error);
    pthread_mutex_unlock(&handle->lock);
    if (result < 0) {
        /* The others may be in MPI's collective by now, so this rank must join them. */
        arguments[call_traits(call) & AT ? 3 : 2] = 0;
        if (call_traits(call) & ALL)
            (void)forward(call, arguments);
        return mpi_raise(handle->file, handle_fail(handle, &error));
    }
    if (call_traits(call) & READ)
        return forward(call, arguments);
    int64_t began_ns = now_ns();
    int code = forward(call, arguments);
    if (code == MPI_SUCCESS && report_is_wanted()) {
        struct access access;
        unpack(&access, call, arguments);
        measure(handle, &access);
        pthread_mutex_lock(&handle->lock);
        handle->tally.sums.direct[handle->reason] += access.bytes;
        handle->tally.times.write_ns += now_ns() - began_ns;
        pthread_mutex_unlock(&handle->lock);
    }
    return code;
}

int access_serve(struct handle *handle, enum call call, word *arguments)
{
    if (call_traits(call) & END)
        return end_split(handle, call, arguments);
    if (handle->kind == HANDLE_WATCHED)
        return access_watched(handle, call, arguments);

    struct access access;
    unpack(&access, call, arguments);
    bool timed = handle->timed && (access.traits & WRITE);
    int64_t began_ns = timed ? now_ns() : 0;
    measure(handle, &access);
    pthread_mutex_lock(&handle->lock);
    int64_t fence_ns = handle->tally.times.fence_ns;
    int code = serve_tracked(handle, &access);
    if (timed)
        handle->tally.times.write_ns +=
            now_ns() - began_ns - (handle->tally.times.fence_ns - fence_ns);
    pthread_mutex_unlock(&handle->lock);
    layout_release(access.memory);
    return code == MPI_SUCCESS || access.raised ? code : mpi_raise(handle->file, code);
}
