#include "daemon/work/ledger_task.h"

#include "common/base/sys.h"
#include "common/ledger/claim.h"
#include "daemon/work/custody.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Ranks do not examine the target after their own writes. While they live, any change counts as
 * theirs, so the daemon does it for them now and then. */
static void explain_direct_writes(const struct store *store, const struct ledger_location *location)
{
    uint64_t touches = store->board->touches;
    struct stat status;
    const char *name = strrchr(store->identity.path, '/') + 1;
    if (fstatat(location->directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_ino == store->identity.inode && store_has_ranks(store, 0, ENTRY_MAX_SLOTS))
        board_explain(store->board, touches, timespec_ns(status.st_mtim));
}

static bool is_not_done(void *context, uint32_t node, const struct ledger_page *page)
{
    (void)context, (void)node;
    return page->state != NODE_DONE;
}

/* Starts after this node's own page, so that on average it stops at the first few. */
static int all_are_done(struct ledger_task *task, bool *done)
{
    const struct identity *identity = &task->store->identity;
    int found = ledger_find_page(&task->ledger, identity->node + 1, identity->nodes - 1,
                                 is_not_done, NULL, &task->error);
    *done = found == 0;
    return MIN(found, 0);
}

static int finish(struct ledger_task *task, const struct ledger_location *location)
{
    const struct identity *identity = &task->store->identity;
    struct error *error = &task->error;
    bool done = task->page.state == NODE_DONE;
    bool removable = done && !(task->ledger.header.flags & LEDGER_MARKED);
    /* Others remove a ledger only when all its pages say done, so here there is no race. */
    if (removable && identity->nodes == 1) {
        ledger_close(&task->ledger);
        if (unlinkat(location->directory, location->name, 0) < 0 && errno != ENOENT)
            return error_system(error, "cannot remove the ledger");
        return 0;
    }
    if (!done) {
        struct ledger_page old;
        if (ledger_read_page(&task->ledger, identity->node, &old, error) < 0)
            return -1;
        task->was_done = old.state == NODE_DONE;
    }
    if (!task->was_done && ledger_write_page(&task->ledger, identity->node, &task->page, error) < 0)
        return -1;
    if (removable && all_are_done(task, &done) < 0)
        return -1;
    ledger_close(&task->ledger);
    return removable && done && ledger_remove(location, identity->open_id, error) != 0 ? -1 : 0;
}

/* A missing ledger proves nothing where the target is missing too: the mount may be. */
static int fail_to_open(struct ledger_task *task, const struct ledger_location *location)
{
    struct error lookup;
    if (task->kind == LEDGER_TASK_FINISH &&
        ledger_drop_claim(location, task->store->identity.open_id, &task->error) < 0)
        return -1;
    if (task->error.code != CUSTODY_HELD || task->directory >= 0)
        return -1;
    int found = custody_find(task->store, location, true, &lookup);
    if (found < 0 && lookup.code != CUSTODY_HELD)
        task->error = lookup;
    sys_close(&found);
    return -1;
}

static int visit(struct ledger_task *task, const struct ledger_location *location)
{
    const struct store *store = task->store;
    struct error *error = &task->error;
    if (task->ledger.fd < 0 &&
        custody_open_ledger(&store->identity, location, &task->ledger, error) < 0)
        return fail_to_open(task, location);
    if (task->kind == LEDGER_TASK_FINISH)
        return finish(task, location);
    if (task->kind == LEDGER_TASK_WRITE &&
        ledger_write_page(&task->ledger, store->identity.node, &task->page, error) < 0)
        return -1;
    if (task->explain)
        explain_direct_writes(store, location);
    uint64_t heard = task->bell;
    if (ledger_read_bell(&task->ledger, &task->bell, error) < 0)
        return -1;
    if (task->bell != heard && ledger_reread_header(&task->ledger, error) < 0) {
        task->bell = heard;
        return -1;
    }
    return 0;
}

void ledger_task_run(struct ledger_task *task)
{
    struct ledger_location location;
    task->error.code = 0;
    task->was_done = false;
    /* The name, not an old descriptor, says whose ledger would be removed. */
    if (task->kind == LEDGER_TASK_FINISH)
        ledger_close(&task->ledger);
    if (custody_locate(&task->store->identity, task->directory, &location, &task->error) < 0)
        return;
    if (visit(task, &location) < 0)
        ledger_close(&task->ledger);
    custody_leave(&location, task->directory);
}
