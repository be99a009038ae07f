#include "interpose/calls/resize.h"

#include "common/base/sys.h"
#include "interpose/calls/fenced.h"
#include "interpose/file/registry.h"
#include "interpose/file/size.h"

int serve_get_size(struct handle *handle, word *arguments)
{
    MPI_Offset *size = (MPI_Offset *)arguments[1], known = 0;
    if (!size)
        return forward(CALL_File_get_size, arguments);
    pthread_mutex_lock(&handle->lock);
    int class = size_with_pending(handle, &known);
    pthread_mutex_unlock(&handle->lock);
    if (class != MPI_SUCCESS)
        return mpi_raise(handle->mpi, class);
    *size = 0;
    int code =
        handle->state == HANDLE_WATCHED ? forward(CALL_File_get_size, arguments) : MPI_SUCCESS;
    *size = MAX(*size, known);
    return code;
}

/* The last barrier keeps a fast rank's next write from draining before the resize. */
static int resize(struct handle *handle, enum call call, word *arguments, int64_t keeps)
{
    struct range affected = {keeps, INT64_MAX};
    int64_t cut = call == CALL_File_set_size ? keeps : INT64_MAX;
    if (handle->state == HANDLE_WATCHED) {
        registry_note_change(handle, CHANGE_BEGINS);
        int code = fenced_forward(handle, call, arguments, affected);
        registry_note_change(handle, CHANGE_ENDS);
        registry_note_cut(handle, cut);
        return code;
    }
    int code = fenced_drain(handle, affected);
    if (code != MPI_SUCCESS)
        return code;
    struct board *board = handle_board(handle);
    registry_note_cut(handle, cut);
    registry_note_change(handle, CHANGE_BEGINS);
    if (board)
        board_note_change(board, CHANGE_BEGINS);
    bool flushes = handle->team.rank == 0;
    int64_t before = flushes && call == CALL_File_set_size ? sys_fresh_size(handle->file.fd) : -1;
    code = forward(call, arguments);
    registry_note_change(handle, CHANGE_ENDS);
    if (board)
        board_note_change(board, CHANGE_ENDS);
    pthread_mutex_lock(&handle->lock);
    bool failed = team_any(&handle->team, code != MPI_SUCCESS);
    /* MPI may have made the change on another node. */
    if (handle->multi_node)
        pfs_file_refresh_size(&handle->file);
    if (before >= 0 && before <= keeps)
        handle->direct.grown = true;
    else
        handle->direct.dirty |= flushes;
    if (board && handle->team.node_rank == 0)
        direct_record_mtime(board, &handle->file);
    if (!failed && handle->mark.set && cut == 0) {
        handle->mark.set = false;
        if (handle->team.rank == 0)
            mark_remove(&handle->file);
    }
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
