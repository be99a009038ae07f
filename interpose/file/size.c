#include "interpose/file/size.h"

#include "common/base/sys.h"
#include "interpose/file/daemons.h"
#include "interpose/file/registry.h"

static int raise_to_pending(struct handle *handle, void *context)
{
    int64_t *end = context;
    /* A resize through another handle may have cut off what the map still lists. That handle first
     * waited for the ledger to show those bytes drained. */
    nodes_read_ledger(&handle->nodes, &handle->file);
    int64_t elsewhere = pending_end(&handle->nodes.map, handle->team.node);
    int64_t here = board_pending_end(handle_board(handle));
    *end = MAX(*end, MAX(elsewhere, here));
    return 0;
}

/* MPI takes a watched handle's size from the mount, which may have cached it before another node's
 * drain. If the server cannot be asked, MPI's own call reports that. */
static int raise_to_stored(struct handle *handle, void *context)
{
    int64_t *end = context;
    raise_to_pending(handle, end);
    bool may_be_stale = handle->multi_node && (handle->file.filesystem->stale & STALE_SIZE);
    int64_t stored = may_be_stale ? sys_fresh_size(handle->file.fd) : 0;
    *end = MAX(*end, stored);
    return 0;
}

int size_with_pending(struct handle *handle, MPI_Offset *size)
{
    int64_t end = 0;
    struct error error;
    if (handle->state == HANDLE_STAGED) {
        raise_to_pending(handle, &end);
    } else {
        (void)registry_each(handle, handle->file.fd < 0 ? raise_to_stored : raise_to_pending, &end);
        if (daemons_fence(&handle->waiting, &handle->unseen_spool, (struct range){0, 0}, &end,
                          &error) < 0)
            return handle_fail(handle, &error);
    }
    int64_t stored = handle->file.fd < 0 ? 0 : sys_fresh_size(handle->file.fd);
    if (stored < 0) {
        error_system(&error, "cannot get its size");
        return handle_fail(handle, &error);
    }
    *size = MAX(end, stored);
    return MPI_SUCCESS;
}
