#include "interpose/file/orphan.h"

#include "common/base/sys.h"
#include "common/ledger/claim.h"

#include <fcntl.h>

void orphan_watch_begin(struct orphan_watch *watch, struct pfs_file *file, uint64_t open_id)
{
    *watch = (struct orphan_watch){
        open_id, {file->inode, file->birth_ns}, file->fd, file->ledger.directory};
    file->fd = file->ledger.directory = -1;
}

/* Not ENOENT: some mounts say that of a file which another client has renamed. */
static bool is_deleted(int fd)
{
    struct file_facts facts;
    return ledger_examine(fd, "", AT_STATX_FORCE_SYNC, &facts) == 0 && facts.links == 0;
}

void orphan_watch_end(struct orphan_watch *watch)
{
    if (!watch->open_id)
        return;
    if (is_deleted(watch->fd)) {
        struct short_text path = sys_link_to(watch->fd);
        struct ledger_found found;
        ledger_find(&(struct ledger_target){watch->directory, path.text, watch->id}, &found);
        if (found.open_id == watch->open_id)
            (void)ledger_remove(&found.location, found.open_id, &(struct error){0});
        ledger_found_close(&found);
    }
    sys_close(&watch->fd);
    sys_close(&watch->directory);
    watch->open_id = 0;
}
