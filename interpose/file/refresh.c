/* Staged bytes reach the server later than the program thinks. A mount that caches may meanwhile
 * take in the old size, or the old bytes by reading ahead, where natively it would have got the new
 * ones. On a coherent file system nothing here asks a server, but for one rank a node at a sync. */
#include "interpose/file/refresh.h"

#include "common/base/sys.h"
#include "interpose/file/drain_wait.h"
#include "interpose/file/drop.h"
#include "interpose/order/refresh_rule.h"

static bool others_write(const struct handle *handle)
{
    return handle->state != HANDLE_STAGED || handle->multi_node;
}

/* A mount cuts a read short at the size that it has cached. */
static bool size_is_in_doubt(const struct handle *handle, int64_t end)
{
    const struct pfs_file *file = &handle->file;
    return others_write(handle) && (file->filesystem->stale & STALE_SIZE) &&
           end > file->known_size &&
           (handle->state != HANDLE_STAGED || end > handle_board(handle)->size);
}

bool refresh_would_drain(const struct handle *handle, int64_t end)
{
    return handle->file.filesystem->size_races_writes && size_is_in_doubt(handle, end);
}

/* Staged bytes that no map lists may be arriving from other nodes. */
static bool is_unsettled(const struct handle *handle)
{
    return handle->leasing.link && handle_board(handle)->leases.unsettled;
}

uint64_t refresh_news(const struct handle *handle)
{
    const struct board *board = handle_board(handle);
    return is_unsettled(handle) ? REFRESH_ALWAYS
                                : handle->nodes.calls + (board ? board->leases.settlings : 0);
}

void refresh_pages(struct handle *handle, struct range range)
{
    const struct pfs_file *file = &handle->file;
    struct nodes *nodes = &handle->nodes;
    if (!others_write(handle))
        return;
    uint64_t news = refresh_news(handle);
    bool knows = handle->state == HANDLE_STAGED && news != REFRESH_ALWAYS;
    struct range old =
        refresh_rule(file->filesystem, knows ? &nodes->map : NULL, news, &nodes->refreshed, range);
    drop_in_turn(file, handle_board(handle), old);
}

int refresh_before_read(struct handle *handle, struct range range, struct error *error)
{
    if (range.start >= range.end)
        return 0;
    refresh_pages(handle, range);
    if (!size_is_in_doubt(handle, range.end))
        return 0;
    if (refresh_would_drain(handle, range.end) && drain_wait_node(handle, WHOLE_FILE, error) < 0)
        return -1;
    int64_t size = sys_fresh_size(handle->file.fd);
    handle->file.known_size = MAX(size, 0);
    return 0;
}

/* A drain may also have ended between MPI's open and the look for a ledger. The mount then sees a
 * new mtime with the size, and forgets its pages by itself. */
void refresh_after_open(struct handle *handle, bool waited)
{
    if (waited) {
        pfs_file_refresh_all(&handle->file, handle->file.fd);
        /* Each rank's drop has passed over the pages that another's had locked. */
        team_barrier(&handle->team);
    } else if (handle->state == HANDLE_WATCHED) {
        pfs_file_refresh_size(&handle->file);
    }
}

void refresh_after_sync(struct handle *handle, bool global)
{
    struct pfs_file *file = &handle->file;
    struct board *board = handle_board(handle);
    /* Even a local sync drains a node's unmapped writes. */
    bool drops = handle->multi_node && (file->filesystem->stale & STALE_PAGES);
    if (global)
        file->known_size = 0;
    if (!board || !(global || drops))
        return;
    if (handle->team.node_rank == 0 && drops)
        filesystem_drop_pages(file->fd, 0, INT64_MAX);
    int64_t size = handle->team.node_rank == 0 && global ? sys_fresh_size(file->fd) : -1;
    if (size >= 0 && size < board->size)
        board->size = size;
    staging_barrier(&handle->staging, &handle->team);
}

void refresh_after_close(const struct handle *handle)
{
    if (handle->multi_node && handle->team.node_rank == 0)
        pfs_file_refresh_all(&handle->file, handle->file.fd);
}
