#include "interpose/calls/modes.h"

#include "interpose/calls/fenced.h"
#include "interpose/calls/ordered.h"
#include "interpose/file/hints.h"
#include "interpose/file/sieve.h"
#include "interpose/types/datatype.h"

#include <strings.h>

/* Forwards a call whose argument number `index` is an info. */
static int forward_with_hints(struct handle *handle, enum call call, word *arguments, int index)
{
    MPI_Info given = (MPI_Info)arguments[index];
    pthread_mutex_lock(&handle->lock);
    handle->sieving_refused |= hints_refuse_sieving(given);
    MPI_Info info = handle->state == HANDLE_WATCHED
                        ? given
                        : hints_update(&handle->settings, handle_board(handle),
                                       handle->file.open_id, handle->team.rank == 0, given);
    pthread_mutex_unlock(&handle->lock);
    arguments[index] = (word)info;
    int code = forward(call, arguments);
    if (info != given)
        PMPI_Info_free(&info);
    return code;
}

int serve_set_info(struct handle *handle, word *arguments)
{
    return forward_with_hints(handle, CALL_File_set_info, arguments, 1);
}

int serve_get_info(struct handle *handle, word *arguments)
{
    int code = forward(CALL_File_get_info, arguments);
    pthread_mutex_lock(&handle->lock);
    if (code == MPI_SUCCESS)
        hints_describe(&handle->settings, handle_board(handle), handle->file.open_id,
                       *(MPI_Info *)arguments[1]);
    pthread_mutex_unlock(&handle->lock);
    return code;
}

/* A nonblocking collective cannot ask the other ranks, so what it needs to know is agreed here. */
int serve_set_view(struct handle *handle, word *arguments)
{
    (void)ordered_catch_up(handle); /* a view that is refused leaves the pointer as it is */
    int code = forward_with_hints(handle, CALL_File_set_view, arguments, 5);
    if (handle->state == HANDLE_WATCHED)
        return code;
    MPI_Datatype etype = (MPI_Datatype)arguments[2], filetype = (MPI_Datatype)arguments[3];
    /* MPICH 5.0 refuses null types but returns success, if the program has an error handler. */
    bool accepted =
        code == MPI_SUCCESS && etype != MPI_DATATYPE_NULL && filetype != MPI_DATATYPE_NULL;
    MPI_Count etype_size = 0;
    struct view view = {.displacement = arguments[1]};
    if (accepted) {
        PMPI_Type_size_x(etype, &etype_size);
        view.etype_size = etype_size;
        view.layout = datatype_layout(filetype);
        view.native = strcasecmp((const char *)arguments[4], "native") == 0;
    }
    pthread_mutex_lock(&handle->lock);
    if (accepted) {
        layout_release(handle->view.layout);
        handle->view = view;
    }
    if (handle->multi_node)
        sieve_agree(handle);
    pthread_mutex_unlock(&handle->lock);
    return code;
}

int serve_set_atomicity(struct handle *handle, word *arguments)
{
    bool atomic = (int)arguments[1] != 0;
    int code = fenced_forward(handle, CALL_File_set_atomicity, arguments,
                              atomic ? WHOLE_FILE : (struct range){0, 0});
    if (code == MPI_SUCCESS)
        handle->atomic = atomic;
    return code;
}
