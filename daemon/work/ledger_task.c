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
static int all_are_done(struct post *post, bool *done)
{
    const struct identity *identity = &post->store->identity;
    int found = ledger_find_page(&post->ledger, identity->node + 1, identity->nodes - 1,
                                 is_not_done, NULL, &post->error);
    *done = found == 0;
    return MIN(found, 0);
}

static int finish(struct post *post, const struct ledger_location *location)
{
    const struct identity *identity = &post->store->identity;
    struct error *error = &post->error;
    bool done = post->page.state == NODE_DONE;
    bool removable = done && !(post->ledger.header.flags & LEDGER_MARKED);
    /* Others remove a ledger only when all its pages say done, so here there is no race. */
    if (removable && identity->nodes == 1) {
        ledger_close(&post->ledger);
        if (unlinkat(location->directory, location->name, 0) < 0 && errno != ENOENT)
            return error_system(error, "cannot remove the ledger");
        return 0;
    }
    if (!done) {
        struct ledger_page old;
        if (ledger_read_page(&post->ledger, identity->node, &old, error) < 0)
            return -1;
        post->was_done = old.state == NODE_DONE;
    }
    if (!post->was_done && ledger_write_page(&post->ledger, identity->node, &post->page, error) < 0)
        return -1;
    if (removable && all_are_done(post, &done) < 0)
        return -1;
    ledger_close(&post->ledger);
    return removable && done && ledger_remove(location, identity->open_id, error) != 0 ? -1 : 0;
}

/* A missing ledger proves nothing where the target is missing too: the mount may be. */
static int fail_to_open(struct post *post, const struct ledger_location *location)
{
    struct error lookup;
    if (post->errand == POST_FINISH &&
        ledger_drop_claim(location, post->store->identity.open_id, &post->error) < 0)
        return -1;
    if (post->error.code != CUSTODY_HELD || post->directory >= 0)
        return -1;
    int found = custody_find(post->store, location, true, &lookup);
    if (found < 0 && lookup.code != CUSTODY_HELD)
        post->error = lookup;
    sys_close(&found);
    return -1;
}

static int run_errand(struct post *post, const struct ledger_location *location)
{
    const struct store *store = post->store;
    struct error *error = &post->error;
    if (post->ledger.fd < 0 &&
        custody_open_ledger(&store->identity, location, &post->ledger, error) < 0)
        return fail_to_open(post, location);
    if (post->errand == POST_FINISH)
        return finish(post, location);
    if (post->errand == POST_REPORT &&
        ledger_write_page(&post->ledger, store->identity.node, &post->page, error) < 0)
        return -1;
    if (post->explain)
        explain_direct_writes(store, location);
    uint64_t heard = post->bell;
    if (ledger_read_bell(&post->ledger, &post->bell, error) < 0)
        return -1;
    if (post->bell != heard && ledger_reread_header(&post->ledger, error) < 0) {
        post->bell = heard;
        return -1;
    }
    return 0;
}

void post_run(struct post *post)
{
    struct ledger_location location;
    post->error.code = 0;
    post->was_done = false;
    /* The name, not an old descriptor, says whose ledger would be removed. */
    if (post->errand == POST_FINISH)
        ledger_close(&post->ledger);
    if (custody_locate(&post->store->identity, post->directory, &location, &post->error) < 0)
        return;
    if (run_errand(post, &location) < 0)
        ledger_close(&post->ledger);
    custody_leave(&location, post->directory);
}
