#include "interpose/calls/access.h"

#include "interpose/types/datatype.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

void access_unpack(struct access *access, enum call call, const word *arguments)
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
    access->raised = access->located = access->unshared = access->mid_etype = false;
    access->bytes = 0;
    access->memory = NULL;
}

static void ask_mpi(struct access *access, MPI_File file, MPI_Offset offset)
{
    access->class = REAL(File_write_at, (word)file, offset, (word)access->buffer, 0,
                         (word)access->type, (word)MPI_STATUS_IGNORE);
    access->raised = access->class != MPI_SUCCESS;
}

/* Only MPI can tell whether a type is valid and committed, so it gets an empty write of each. It
 * also judges an empty access at a negative offset, which Open MPI accepts. */
void access_measure(struct access *access, MPI_File file, bool for_mpi)
{
    MPI_Count size = 0;
    if (access->count < 0)
        access->class = MPI_ERR_COUNT;
    else if (access->type == MPI_DATATYPE_NULL || !access->type)
        access->class = MPI_ERR_TYPE;
    else if ((access->traits & (SHARED | ALL)) == SHARED || for_mpi)
        access->class = PMPI_Type_size_x(access->type, &size);
    else if (!(access->memory = datatype_cached(access->type))) {
        ask_mpi(access, file, 0);
        if (!access->raised && !(access->memory = datatype_layout(access->type)))
            PMPI_Type_size_x(access->type, &size);
    }
    if (access->memory)
        size = layout_size(access->memory);
    if (size < 0 || __builtin_mul_overflow(access->count, size, &access->bytes))
        access->class = MPI_ERR_ARG;
    if (access->class == MPI_SUCCESS && access->offset < 0) {
        if (access->bytes > 0)
            access->class = MPI_ERR_ARG;
        else if ((access->traits & WRITE) && !for_mpi)
            ask_mpi(access, file, access->offset);
    }
    if (access->class != MPI_SUCCESS)
        access->bytes = 0;
}

void access_locate(struct access *access, struct view *view, bool in_split)
{
    if (access_moves_pointer(access))
        access->offset = view->pointer;
    if (access->class == MPI_SUCCESS && (access->traits & BEGIN) && in_split)
        access->class = MPI_ERR_IO;
    /* ROMIO refuses a part of an etype, and Open MPI's own I/O takes it. The latter goes back to
     * the start of the etype at the next explicit offset. */
    if (access->traits & AT)
        view->mid_etype = false;
    access->mid_etype = access->class == MPI_SUCCESS &&
                        ((view->etype_size > 1 && access->bytes % view->etype_size) ||
                         (view->mid_etype && access_moves_pointer(access)));
    bool exact = view->layout && view->native && !(access->traits & SHARED) && !access->mid_etype;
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
    if (access_moves_pointer(access) && !access->mid_etype && view->etype_size > 0)
        view->pointer += access->bytes / view->etype_size;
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

bool access_prepare_memory(struct access *access, char **gathered)
{
    if (access->bytes == 0)
        return true;
    if (!access->memory || !access->located)
        return false;
    stream_set_memory(&access->stream, access->memory, access->buffer);
    if (access->traits & READ)
        return is_host_memory(access);
    if (!access->stream.dense && !*gathered)
        *gathered = malloc(STREAM_GATHER_SIZE);
    access->stream.gathered = *gathered;
    return (access->stream.dense || *gathered) && is_host_memory(access);
}
