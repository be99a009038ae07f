/* The calls that read or change a file's state: its view, pointers, size, mode and hints. */
#include "interpose/calls/serve.h"

#include "interpose/file/hints.h"
#include "interpose/file/mark.h"
#include "interpose/file/write.h"
#include "interpose/types/datatype.h"

#include <strings.h>

static int raise_if(const struct handle *handle, int class)
{
    return class == MPI_SUCCESS ? class : mpi_raise(handle->file, class);
}

/* Drains `range` on every node. Collective; all ranks get the same class, with the handler called.
 */
static int drain(struct handle *handle, struct range range)
{
    struct error error = {0};
    struct footprint footprint = footprint_of_range(range);
    int class = MPI_SUCCESS;
    pthread_mutex_lock(&handle->lock);
    if (fence_together(handle, &footprint, false, &error) == 0 &&
        (range.start > 0 || fence_for_size(handle, range.end, &error) == 0))
        error.code = 0;
    if (team_agree(&handle->team, &error) < 0)
        class = handle_fail_together(handle, &error);
    pthread_mutex_unlock(&handle->lock);
    return raise_if(handle, class);
}

/* A watched handle has no communicator to agree on a failure, so the call goes ahead regardless. */
int serve_watched(struct handle *handle, enum call call, word *arguments, struct range range)
{
    struct error error;
    pthread_mutex_lock(&handle->lock);
    int result = fence_range(handle, range, &error);
    pthread_mutex_unlock(&handle->lock);
    int code = forward(call, arguments);
    return result < 0 ? raise_if(handle, handle_fail(handle, &error)) : code;
}

static int drain_and_forward(struct handle *handle, enum call call, word *arguments,
                             struct range range)
{
    if (handle->kind == HANDLE_WATCHED)
        return serve_watched(handle, call, arguments, range);
    int code = drain(handle, range);
    return code == MPI_SUCCESS ? forward(call, arguments) : code;
}

/* Forwards a call whose argument number `index` is an info. */
static int forward_with_hints(struct handle *handle, enum call call, word *arguments, int index)
{
    MPI_Info given = (MPI_Info)arguments[index];
    pthread_mutex_lock(&handle->lock);
    MPI_Info info = hints_update(handle, given);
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
        hints_describe(handle, *(MPI_Info *)arguments[1]);
    pthread_mutex_unlock(&handle->lock);
    return code;
}

int serve_set_view(struct handle *handle, word *arguments)
{
    int code = forward_with_hints(handle, CALL_File_set_view, arguments, 5);
    if (code != MPI_SUCCESS || handle->kind == HANDLE_WATCHED)
        return code;
    /* MPICH 5.0 refuses these but returns success, if the program has an error handler. */
    if ((MPI_Datatype)arguments[2] == MPI_DATATYPE_NULL ||
        (MPI_Datatype)arguments[3] == MPI_DATATYPE_NULL)
        return code;
    MPI_Count etype_size = 0;
    PMPI_Type_size_x((MPI_Datatype)arguments[2], &etype_size);
    struct view view = {arguments[1], etype_size, datatype_layout((MPI_Datatype)arguments[3]),
                        strcasecmp((const char *)arguments[4], "native") == 0};
    pthread_mutex_lock(&handle->lock);
    layout_release(handle->view.layout);
    handle->view = view;
    handle->pointer = 0;
    pthread_mutex_unlock(&handle->lock);
    return code;
}

int serve_get_size(struct handle *handle, word *arguments)
{
    MPI_Offset *size = (MPI_Offset *)arguments[1], known = 0;
    if (!size)
        return forward(CALL_File_get_size, arguments);
    pthread_mutex_lock(&handle->lock);
    int class = fence_free_size(handle, &known);
    pthread_mutex_unlock(&handle->lock);
    if (class != MPI_SUCCESS)
        return raise_if(handle, class);
    *size = 0;
    int code =
        handle->kind == HANDLE_WATCHED ? forward(CALL_File_get_size, arguments) : MPI_SUCCESS;
    *size = MAX(*size, known);
    return code;
}

int serve_get_position(struct handle *handle, word *arguments)
{
    if (handle->kind == HANDLE_WATCHED || !arguments[1])
        return forward(CALL_File_get_position, arguments);
    pthread_mutex_lock(&handle->lock);
    *(MPI_Offset *)arguments[1] = handle->pointer;
    pthread_mutex_unlock(&handle->lock);
    return MPI_SUCCESS;
}

static bool can_find_end(const struct handle *handle)
{
    const struct view *view = &handle->view;
    return handle->kind != HANDLE_WATCHED && view->layout && view->native &&
           layout_ascends(view->layout);
}

/* The first etype of the view that lies wholly at or past the end of the file. */
static int find_end(struct handle *handle, MPI_Offset *position)
{
    const struct view *view = &handle->view;
    MPI_Offset size = 0;
    int class = fence_free_size(handle, &size);
    *position = 0;
    if (class == MPI_SUCCESS && layout_size(view->layout) > 0)
        *position =
            (layout_bytes_below(view->layout, size - view->displacement) + view->etype_size - 1) /
            view->etype_size;
    return class;
}

static int seek_end_by_mpi(struct handle *handle, word *arguments)
{
    struct error error;
    pthread_mutex_lock(&handle->lock);
    int result = fence_range(handle, WHOLE_FILE, &error);
    if (result == 0 && handle->kind != HANDLE_WATCHED)
        result = fence_for_size(handle, INT64_MAX, &error);
    pthread_mutex_unlock(&handle->lock);
    if (result < 0)
        return mpi_raise(handle->file, handle_fail(handle, &error));
    int code = forward(CALL_File_seek, arguments);
    if (code != MPI_SUCCESS || handle->kind == HANDLE_WATCHED)
        return code;
    return REAL(File_get_position, arguments[0], (word)&handle->pointer);
}

int serve_seek(struct handle *handle, word *arguments)
{
    int whence = (int)arguments[2], class = MPI_SUCCESS;
    if (whence == MPI_SEEK_END && !can_find_end(handle))
        return seek_end_by_mpi(handle, arguments);
    if (handle->kind == HANDLE_WATCHED)
        return forward(CALL_File_seek, arguments);
    pthread_mutex_lock(&handle->lock);
    MPI_Offset position = whence == MPI_SEEK_CUR ? handle->pointer : 0;
    if (whence == MPI_SEEK_END)
        class = find_end(handle, &position);
    else if (whence != MPI_SEEK_CUR && whence != MPI_SEEK_SET)
        class = MPI_ERR_ARG;
    if (class == MPI_SUCCESS &&
        (__builtin_add_overflow(position, arguments[1], &position) || position < 0))
        class = MPI_ERR_ARG;
    if (class == MPI_SUCCESS)
        handle->pointer = position;
    pthread_mutex_unlock(&handle->lock);
    return raise_if(handle, class);
}

int serve_seek_shared(struct handle *handle, word *arguments)
{
    if ((int)arguments[2] != MPI_SEEK_END)
        return forward(CALL_File_seek_shared, arguments);
    return drain_and_forward(handle, CALL_File_seek_shared, arguments, WHOLE_FILE);
}

/* The last barrier keeps a fast rank's next write from draining before the resize. */
static int resize(struct handle *handle, enum call call, word *arguments, int64_t keeps)
{
    struct range affected = {keeps, INT64_MAX};
    int64_t cut = call == CALL_File_set_size ? keeps : INT64_MAX;
    if (handle->kind == HANDLE_WATCHED) {
        int code = serve_watched(handle, call, arguments, affected);
        handle_note_cut(handle, cut);
        return code;
    }
    int code = drain(handle, affected);
    if (code != MPI_SUCCESS)
        return code;
    struct board *board = handle->link.board;
    handle_note_cut(handle, cut);
    if (board)
        board_touch(board);
    code = forward(call, arguments);
    pthread_mutex_lock(&handle->lock);
    bool failed = team_any(&handle->team, code != MPI_SUCCESS);
    handle->dirty |= handle->team.rank == 0;
    if (board && handle->team.node_rank == 0)
        write_explain(handle);
    if (!failed && handle->marked && call == CALL_File_set_size && keeps == 0)
        mark_clear(handle);
    pthread_mutex_unlock(&handle->lock);
    return code;
}

/* Growing the file, or cutting it above all that is pending, waits for nothing. */
int serve_set_size(struct handle *handle, word *arguments)
{
    return resize(handle, CALL_File_set_size, arguments,
                  arguments[1] < 0 ? INT64_MAX : arguments[1]);
}

/* MPI may read the whole file and write it back. */
int serve_preallocate(struct handle *handle, word *arguments)
{
    return resize(handle, CALL_File_preallocate, arguments, 0);
}

int serve_set_atomicity(struct handle *handle, word *arguments)
{
    bool atomic = (int)arguments[1] != 0;
    int code = drain_and_forward(handle, CALL_File_set_atomicity, arguments,
                                 atomic ? WHOLE_FILE : (struct range){0, 0});
    if (code == MPI_SUCCESS)
        handle->atomic = atomic;
    return code;
}
