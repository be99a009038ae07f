#include "interpose/file/refresh.h"

#include "common/base/sys.h"
#include "interpose/file/drain_wait.h"

#include <linux/magic.h>
#include <sys/vfs.h>

/* A mount cuts a read short at the size that it has cached, which may date from the middle of
 * another node's drain. FUSE also drops the server's answer while a write is in flight on the same
 * mount. */
int refresh_size(struct handle *handle, int64_t end, struct error *error)
{
    struct pfs_file *file = &handle->file;
    if (end <= file->known_size || (handle->state == HANDLE_STAGED &&
                                    (handle->team.nodes == 1 || end <= handle_board(handle)->size)))
        return 0;
    struct statfs system;
    if (!file->file_system && fstatfs(file->fd, &system) == 0)
        file->file_system = system.f_type;
    if (file->file_system == FUSE_SUPER_MAGIC && drain_wait_node(handle, WHOLE_FILE, error) < 0)
        return -1;
    int64_t size = sys_fresh_size(file->fd);
    file->known_size = MAX(size, 0);
    return 0;
}

void refresh_after_sync(struct handle *handle)
{
    struct board *board = handle_board(handle);
    handle->file.known_size = 0;
    if (!board)
        return;
    int64_t size = handle->team.node_rank == 0 ? sys_fresh_size(handle->file.fd) : -1;
    if (size >= 0 && size < board->size)
        board->size = size;
    staging_barrier(&handle->staging, &handle->team);
}
