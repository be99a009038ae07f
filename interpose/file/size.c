#include "interpose/file/size.h"

#include "common/base/sys.h"
#include "common/ledger/roll_call.h"
#include "interpose/file/daemons.h"
#include "interpose/file/drain_wait.h"
#include "interpose/file/registry.h"

struct sizing {
    int64_t end;
    struct error error;
};

/* A node that does not answer is waited for, which says what is wrong with it. */
static int raise_to_leased(struct handle *handle, struct sizing *sizing)
{
    const struct pfs_file *file = &handle->file;
    if (!leasing_is_about(&handle->leasing))
        return 0;
    int64_t stored = sys_fresh_size(file->fd);
    struct footprint above =
        footprint_of_range((struct range){MAX(sizing->end, stored), INT64_MAX});
    if (!leasing_meets_others(&handle->leasing, &above))
        return 0;
    int64_t end = roll_call(&file->ledger, file->open_id, handle->staging.link.ledger_lock);
    sizing->end = MAX(sizing->end, end);
    return end < 0 ? drain_wait_leased(handle, &above, &sizing->error) : 0;
}

/* If the write of the peak failed, the target's size does not cover what is pending below it. */
static int await_uncovered(struct handle *handle, struct sizing *sizing)
{
    int64_t mapped = pending_end(&handle->nodes.map);
    int64_t known = mapped > sizing->end ? sys_fresh_size(handle->file.fd) : mapped;
    if (known >= mapped)
        return 0;
    struct footprint above = footprint_of_range((struct range){MAX(sizing->end, known), mapped});
    return drain_wait_elsewhere(handle, &above, &sizing->error);
}

static int raise_to_pending(struct handle *handle, void *context)
{
    struct sizing *sizing = context;
    int64_t elsewhere = nodes_pending_end(&handle->nodes, &handle->file);
    int64_t here = board_pending_end(handle_board(handle));
    sizing->end = MAX(sizing->end, MAX(elsewhere, here));
    return await_uncovered(handle, sizing) < 0 ? -1 : raise_to_leased(handle, sizing);
}

/* MPI takes a watched handle's size from the mount, which may have cached it before another node's
 * drain. If the server cannot be asked, MPI's own call reports that. */
static int raise_to_stored(struct handle *handle, void *context)
{
    struct sizing *sizing = context;
    int result = raise_to_pending(handle, sizing);
    bool may_be_stale = handle->multi_node && (handle->file.filesystem->stale & STALE_SIZE);
    int64_t stored = may_be_stale ? sys_fresh_size(handle->file.fd) : 0;
    sizing->end = MAX(sizing->end, stored);
    return result;
}

static int raise_to_siblings(struct handle *handle, struct sizing *sizing)
{
    if (registry_each(handle, handle->file.fd < 0 ? raise_to_stored : raise_to_pending, sizing) < 0)
        return -1;
    return daemons_fence(&handle->waiting, &handle->unseen_spool, (struct range){0, 0},
                         &sizing->end, &sizing->error);
}

int size_with_pending(struct handle *handle, MPI_Offset *size)
{
    struct sizing sizing = {0};
    if ((handle->state == HANDLE_STAGED ? raise_to_pending(handle, &sizing)
                                        : raise_to_siblings(handle, &sizing)) < 0)
        return handle_fail(handle, &sizing.error);
    int64_t stored = handle->file.fd < 0 ? 0 : sys_fresh_size(handle->file.fd);
    if (stored < 0) {
        error_system(&sizing.error, "cannot get its size");
        return handle_fail(handle, &sizing.error);
    }
    *size = MAX(sizing.end, stored);
    return MPI_SUCCESS;
}
