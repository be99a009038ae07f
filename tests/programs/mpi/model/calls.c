#include "tests/programs/mpi/model/calls.h"

#if MPI_VERSION >= 4
#define CALL(name, ...) (form.large ? name##_c(__VA_ARGS__) : name(__VA_ARGS__))
#else
#define CALL(name, ...) name(__VA_ARGS__)
#endif

/* EITHER(i, _at, ...) is MPI_File_iwrite_at or MPI_File_iread_at. */
#define EITHER(before, after, ...)                                    \
    (form.writes ? CALL(MPI_File_##before##write##after, __VA_ARGS__) \
                 : CALL(MPI_File_##before##read##after, __VA_ARGS__))
#define END(after)                                                             \
    (form.writes ? MPI_File_write##after##_end(with.file, with.buffer, status) \
                 : MPI_File_read##after##_end(with.file, with.buffer, status))
#define DATA with.buffer, with.count, with.type

void form_trace(struct form form, int handle)
{
    static const char *const endings[PLACES][MANNERS] = {
        {"_at", "_at", "_at_all", "_at_all_begin", "_at_all"},
        {"", "", "_all", "_all_begin", "_all"},
        {"_shared", "_shared", "_ordered", "_ordered_begin", NULL},
    };
    trace("handle %d: %s%s%s%s", handle, form_is_nonblocking(form) ? "i" : "",
          form.writes ? "write" : "read", endings[form.place][form.manner],
          form.large && MPI_VERSION >= 4 ? "_c" : "");
}

static int start_at_offset(struct form form, struct arguments with, MPI_Status *status,
                           MPI_Request *request)
{
    switch (form.manner) {
    case ALONE:
        return EITHER(, _at, with.file, with.offset, DATA, status);
    case NONBLOCKING:
        return EITHER(i, _at, with.file, with.offset, DATA, request);
    case COLLECTIVE:
        return EITHER(, _at_all, with.file, with.offset, DATA, status);
    case SPLIT:
        MUST(EITHER(, _at_all_begin, with.file, with.offset, DATA));
        return END(_at_all);
    default:
        return EITHER(i, _at_all, with.file, with.offset, DATA, request);
    }
}

static int start_at_pointer(struct form form, struct arguments with, MPI_Status *status,
                            MPI_Request *request)
{
    switch (form.manner) {
    case ALONE:
        return EITHER(, , with.file, DATA, status);
    case NONBLOCKING:
        return EITHER(i, , with.file, DATA, request);
    case COLLECTIVE:
        return EITHER(, _all, with.file, DATA, status);
    case SPLIT:
        MUST(EITHER(, _all_begin, with.file, DATA));
        return END(_all);
    default:
        return EITHER(i, _all, with.file, DATA, request);
    }
}

static int start_at_shared(struct form form, struct arguments with, MPI_Status *status,
                           MPI_Request *request)
{
    switch (form.manner) {
    case ALONE:
        return EITHER(, _shared, with.file, DATA, status);
    case NONBLOCKING:
        return EITHER(i, _shared, with.file, DATA, request);
    case COLLECTIVE:
        return EITHER(, _ordered, with.file, DATA, status);
    default:
        MUST(EITHER(, _ordered_begin, with.file, DATA));
        return END(_ordered);
    }
}

void form_call(struct form form, struct arguments arguments, MPI_Status *status)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (form.place == AT_OFFSET)
        MUST(start_at_offset(form, arguments, status, &request));
    else if (form.place == AT_POINTER)
        MUST(start_at_pointer(form, arguments, status, &request));
    else
        MUST(start_at_shared(form, arguments, status, &request));
    if (form_is_nonblocking(form))
        MUST(MPI_Wait(&request, status));
}
