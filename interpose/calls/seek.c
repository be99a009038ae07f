#include "interpose/calls/seek.h"

#include "interpose/calls/fenced.h"
#include "interpose/calls/ordered.h"
#include "interpose/file/fence.h"
#include "interpose/file/refresh.h"
#include "interpose/file/size.h"

int serve_get_position(struct handle *handle, word *arguments)
{
    if (handle->state == HANDLE_WATCHED || !arguments[1])
        return forward(CALL_File_get_position, arguments);
    pthread_mutex_lock(&handle->lock);
    *(MPI_Offset *)arguments[1] = handle->view.pointer;
    pthread_mutex_unlock(&handle->lock);
    return MPI_SUCCESS;
}

static bool can_find_end(const struct handle *handle)
{
    const struct view *view = &handle->view;
    return handle->state != HANDLE_WATCHED && view->layout && view->native &&
           layout_ascends(view->layout);
}

/* The first etype of the view that lies wholly at or past the end of the file. */
static int find_end(struct handle *handle, MPI_Offset *position)
{
    const struct view *view = &handle->view;
    MPI_Offset size = 0;
    int class = size_with_pending(handle, &size);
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
    if (result == 0 && handle->state != HANDLE_WATCHED)
        result = refresh_before_read(handle, WHOLE_FILE, &error);
    pthread_mutex_unlock(&handle->lock);
    if (result < 0)
        return mpi_raise(handle->mpi, handle_fail(handle, &error));
    int code = forward(CALL_File_seek, arguments);
    if (code != MPI_SUCCESS || handle->state == HANDLE_WATCHED)
        return code;
    handle->view.mid_etype = false;
    return REAL(File_get_position, arguments[0], (word)&handle->view.pointer);
}

int serve_seek(struct handle *handle, word *arguments)
{
    int whence = (int)arguments[2], class = MPI_SUCCESS;
    if (whence == MPI_SEEK_END && !can_find_end(handle))
        return seek_end_by_mpi(handle, arguments);
    if (handle->state == HANDLE_WATCHED)
        return forward(CALL_File_seek, arguments);
    pthread_mutex_lock(&handle->lock);
    MPI_Offset position = whence == MPI_SEEK_CUR ? handle->view.pointer : 0;
    if (whence == MPI_SEEK_END)
        class = find_end(handle, &position);
    else if (whence != MPI_SEEK_CUR && whence != MPI_SEEK_SET)
        class = MPI_ERR_ARG;
    if (class == MPI_SUCCESS &&
        (__builtin_add_overflow(position, arguments[1], &position) || position < 0))
        class = MPI_ERR_ARG;
    if (class == MPI_SUCCESS) {
        handle->view.pointer = position;
        handle->view.mid_etype = false;
    }
    pthread_mutex_unlock(&handle->lock);
    return mpi_raise(handle->mpi, class);
}

int serve_seek_shared(struct handle *handle, word *arguments)
{
    int code = ordered_catch_up(handle);
    if (code != MPI_SUCCESS)
        return code;
    pthread_mutex_lock(&handle->lock);
    handle->view.knows_shared = false;
    pthread_mutex_unlock(&handle->lock);
    if ((int)arguments[2] != MPI_SEEK_END)
        return forward(CALL_File_seek_shared, arguments);
    return fenced_forward(handle, CALL_File_seek_shared, arguments, WHOLE_FILE);
}
