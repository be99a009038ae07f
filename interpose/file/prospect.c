#include "interpose/file/prospect.h"

#include "common/base/sys.h"
#include "interpose/file/account.h"
#include "interpose/file/allowance.h"
#include "interpose/file/daemons.h"
#include "interpose/file/early.h"
#include "interpose/file/hints.h"
#include "interpose/file/registry.h"

#include <errno.h>

static void find_file(struct handle *handle, const char *name, MPI_Info info, bool writes,
                      struct prospect *prospect)
{
    struct pfs_file *file = &handle->file;
    struct error shortage = {0};
    (void)allowance_claim(handle->team.size, &shortage);
    (void)pfs_file_find(file, name, writes, &prospect->can_write, &prospect->obstacle);
    if (!prospect->can_write)
        return;
    if (shortage.code)
        prospect->obstacle = shortage;
    else if (hints_lock_others_out(handle->mpi, info, file))
        error_set(&prospect->obstacle, ENOLCK,
                  "under cray_cb_write_lock_mode=1 only MPI itself can write the file; "
                  "mode 0 or 2 lets it be staged");
    else
        return;
    prospect->can_write = false;
}

static void find_daemon(struct handle *handle, struct prospect *prospect)
{
    const struct settings *settings = &handle->settings;
    struct link *link = &handle->staging.link;
    bool staging = prospect->wanted && !prospect->obstacle.code;
    struct place place;
    struct error error;
    if (place_choose(settings, &place, &error) == 0) {
        if (!staging)
            prospect->node_id = daemons_add(&place, settings->timeout_ms, settings->cache);
        else if (link_connect(link, &place, settings->timeout_ms, &error) == 0)
            prospect->node_id = daemons_add_connected(&link->client, &error);
        /* A job with cache = disable makes no folder, but another job may at any time. */
        if (!prospect->node_id && !settings->cache && !place.service)
            handle->unseen_spool = place;
        if (place.service && prospect->node_id && !(handle->amode & MPI_MODE_RDONLY)) {
            account_join(&place);
            handle->timed = true;
        }
    }
    if (staging && !prospect->node_id) {
        char host[HOST_SIZE];
        sys_host_name(host);
        prospect->obstacle = error;
        error_wrap(&prospect->obstacle, "on %s", host);
    }
}

static int compare_notes(struct handle *handle, struct prospect *prospect, struct error *failure)
{
    /* The maximum of a value and of its negative show whether it is the same on all ranks. */
    enum { INODE, MINUS_INODE, NODE, MINUS_NODE, UNWRITABLE, BLOCKED, FAILED, OUTREACHED };
    int64_t inode = (int64_t)(handle->file.inode & INT64_MAX);
    int64_t node = (int64_t)(prospect->node_id >> 1);
    int64_t notes[] = {[INODE] = inode,
                       [MINUS_INODE] = -inode,
                       [NODE] = node,
                       [MINUS_NODE] = -node,
                       [UNWRITABLE] = !prospect->can_write,
                       [BLOCKED] = prospect->obstacle.code != 0,
                       [FAILED] = failure->code != 0,
                       [OUTREACHED] = registry_has_sibling(handle, SIBLING_REACHING_FURTHER)};
    team_reduce(&handle->team, notes, COUNT_OF(notes), MPI_MAX);
    handle->multi_node = notes[NODE] != -notes[MINUS_NODE];
    prospect->can_write = !notes[UNWRITABLE];
    prospect->outreached = notes[OUTREACHED];
    if (notes[FAILED])
        return team_agree(&handle->team, failure);
    if (notes[BLOCKED])
        (void)team_agree(&handle->team, &prospect->obstacle);
    else if (notes[INODE] != -notes[MINUS_INODE])
        error_set(&prospect->obstacle, EXDEV, "its name leads to another file on some ranks");
    return 0;
}

int prospect_examine(struct handle *handle, const char *name, MPI_Info info,
                     struct prospect *prospect, struct error *failure)
{
    bool writes = !(handle->amode & MPI_MODE_RDONLY);
    *prospect = (struct prospect){.wanted = writes && handle->settings.cache &&
                                            !(handle->amode & MPI_MODE_SEQUENTIAL)};
    handle->file.timeout_ms = handle->settings.timeout_ms;
    find_file(handle, name, info, writes, prospect);
    (void)early_settle(&handle->file, failure);
    find_daemon(handle, prospect);
    return compare_notes(handle, prospect, failure);
}
