#include "daemon/work/ledger_task.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/ledger/claim.h"
#include "common/ledger/find.h"
#include "common/ledger/leases.h"
#include "common/ledger/locks.h"
#include "common/ledger/plan.h"
#include "daemon/work/cede.h"
#include "daemon/work/custody.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COUNT_EVERY_MS = 500, RIVAL_MS = 50 };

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

/* It costs a call to set and one to clear, which a file that is closed at once is spared. */
static void point(struct ledger_task *task, const struct ledger_location *location, bool set)
{
    struct error ignored;
    char directory[PATH_MAX];
    int target = custody_find(task->store, location, false, &ignored);
    if (target >= 0 && !set)
        ledger_pointer_clear(sys_link_to(target).text);
    else if (target >= 0 && sys_path_of(location->directory, directory) == 0)
        ledger_pointer_set(sys_link_to(target).text, task->store->identity.inode, directory);
    sys_close(&target);
    task->pointed = task->has_pointer = set;
}

static bool should_point(const struct ledger_task *task)
{
    bool has_inode_name =
        task->ledger.file.links > 1 ||
        (task->ledger.header.flags & (LEDGER_NAMELESS | LEDGER_DELETED)) == LEDGER_NAMELESS;
    return !task->pointed && task->store->identity.node == 0 && has_inode_name;
}

/* Only if the page said that the ranks hold the lock too. */
static int lock_again(struct ledger_task *task)
{
    struct ledger_page old;
    uint32_t node = task->store->identity.node;
    if (task->lock >= 0 || !task->may_lock)
        return 0;
    if (ledger_read_page(&task->ledger, node, &old, &task->error) < 0)
        return -1;
    /* After a loss of power the board may be older than the page. */
    if (!store_has_ranks(task->store, 0, ENTRY_MAX_SLOTS)) {
        atomic_raise(&task->store->board->witnessed_ns, old.note.witnessed_ns);
        task->page.note.witnessed_ns = task->store->board->witnessed_ns;
    }
    task->may_lock = old.annex.flags & NODE_LOCKS && lock_node(task->ledger.fd, node);
    if (task->may_lock)
        task->lock = fcntl(task->ledger.fd, F_DUPFD_CLOEXEC, 0);
    return 0;
}

static int write_page(struct ledger_task *task)
{
    task->page.annex.flags |= task->lock >= 0 ? NODE_LOCKS : 0;
    task->page.annex.flags |= task->has_pointer ? NODE_POINTED : 0;
    return ledger_write_page(&task->ledger, task->store->identity.node, &task->page, &task->error);
}

static bool keeps_ledger(uint32_t flags, const struct ledger_page *page)
{
    if (flags & LEDGER_DELETED)
        return page->state != NODE_DONE && page->state != NODE_LOST;
    return page->state != NODE_DONE || flags & (LEDGER_MARKED | LEDGER_ABORTED) ||
           page->annex.flags & NODE_ABORTED;
}

struct census {
    struct ledger_task *task;
    bool all_lock;
};

static bool other_keeps_ledger(void *context, uint32_t node, const struct ledger_page *page)
{
    struct census *census = context;
    struct ledger_task *task = census->task;
    (void)node;
    census->all_lock &= (page->annex.flags & NODE_LOCKS) != 0;
    task->has_pointer |= (page->annex.flags & NODE_POINTED) != 0;
    return keeps_ledger(task->ledger.header.flags, page);
}

/* The usual end of a file, in as few calls as can be: for when no other node owes anything, and
 * each would meet a lock. Returns whether it came to that. A daemon before this one may have left a
 * claim, which only the longer way removes. */
static bool remove_by_lock(struct ledger_task *task, const struct ledger_location *location)
{
    const struct identity *identity = &task->store->identity;
    struct claim claim;
    struct error ignored;
    if (task->page.state != NODE_DONE || task->may_lock ||
        (!claim_borrow(location, identity->open_id, CLAIM_BY_LOCK, task->lock, &claim) &&
         claim_take(location, identity->open_id, CLAIM_BY_LOCK, NULL, &claim, &task->error) <= 0))
        return false;
    /* A name that might be left must lead to a page that says done, and a plan needs one. */
    bool removable = !keeps_ledger(claim.ledger.header.flags, &task->page) &&
                     !*claim.ledger.header.annex.away && claim.ledger.file.links <= 2 &&
                     !(claim.ledger.header.flags & (LEDGER_SUPERSEDED | LEDGER_DEFERS));
    if (removable && task->has_pointer)
        point(task, location, false);
    bool removed = removable && claim_unlink_all(&claim, &ignored) == 0;
    (void)claim_release(&claim, &ignored);
    return removed;
}

/* Nodes that end together all try to remove it, and a close waits for the losers too. */
static bool is_removed_by_rival(const struct ledger_location *location)
{
    for (int64_t end = now_ms() + RIVAL_MS; now_ms() < end; sys_sleep_ms(1))
        if (ledger_exists(location) == 0)
            return true;
    return false;
}

static int remove_ledger(struct ledger_task *task, const struct ledger_location *location)
{
    const struct identity *identity = &task->store->identity;
    if (task->has_pointer)
        point(task, location, false);
    ledger_close(&task->ledger);
    int result = ledger_remove_through(location, identity->open_id, task->lock, &task->error);
    sys_close(&task->lock);
    /* The plan stays for the job, or whoever next uses its names, to hear of. */
    if (result < 0 && (task->error.code == PLAN_STUCK || task->error.code == EPROTONOSUPPORT)) {
        say(SAY_ERROR, "%s: %s", identity->path, task->error.text);
        return 0;
    }
    /* In a directory that may not be changed, the ledger stays and says that all are done. */
    if (result < 0 && faccessat(location->directory, ".", W_OK, AT_EACCESS) < 0 &&
        (errno == EACCES || errno == EPERM || errno == EROFS))
        result = 0;
    return result ? -1 : 0;
}

static int finish(struct ledger_task *task, const struct ledger_location *location)
{
    const struct identity *identity = &task->store->identity;
    struct ledger *ledger = &task->ledger;
    /* A plan takes the ledger's last write for the end of the drain, so that is not repeated. */
    struct ledger_page old = {.state = NODE_BLANK};
    if ((task->page.state != NODE_DONE || ledger->header.flags & LEDGER_DEFERS) &&
        ledger_read_page(ledger, identity->node, &old, &task->error) < 0)
        return -1;
    task->was_done = old.state == NODE_DONE && task->page.state != NODE_DONE;
    bool stays = keeps_ledger(ledger->header.flags, &task->page);
    if (stays && should_point(task))
        point(task, location, true);
    if (old.state != NODE_DONE && write_page(task) < 0)
        return -1;
    /* Starts after this node's own page, so that on average it stops at the first few. */
    struct census census = {task, identity->nodes > 1 && task->lock >= 0};
    int kept = stays ? 1
                     : ledger_find_page(ledger, identity->node + 1, identity->nodes - 1,
                                        other_keeps_ledger, &census, &task->error);
    if (kept)
        return MIN(kept, 0);
    if (census.all_lock && !(ledger->header.flags & LEDGER_DEFERS) &&
        (remove_by_lock(task, location) ||
         (task->error.code == EAGAIN && is_removed_by_rival(location))))
        return 0;
    return remove_ledger(task, location);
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

/* A daemon that lacks their description can only look whether the ranks still hold them. */
static void tend_leases(struct ledger_task *task)
{
    struct board *board = task->store->board;
    if (task->releases && task->leases >= 0) {
        lease_release(board, task->leases);
        task->page.note.witnessed_ns = board->witnessed_ns;
    }
    if (task->cedes)
        cede_to_bidders(task->store, task->leases, &task->ledger, task->page.answered);
    else if (task->hears_bids)
        task->has_bidder = cede_is_asked(task->store, task->leases);
    int64_t now = clock_ns(CLOCK_REALTIME);
    if (board->leases.since_ns &&
        (task->leases >= 0 ||
         lease_test_sentinels(task->ledger.fd, task->store->identity.node, 1) > 0))
        atomic_raise(&board->witnessed_ns, now);
}

/* For the status only. A close may be waiting for any other page that is written. */
static void count_deferred(struct ledger_task *task, int directory)
{
    struct plan plan;
    struct error ignored;
    bool stuck = task->page.state == NODE_FAILED || task->page.state == NODE_HELD;
    if (!stuck && (task->kind != LEDGER_TASK_LISTEN || task->page.state == NODE_OPEN ||
                   now_ms() - task->counted_ms < COUNT_EVERY_MS))
        return;
    task->counted_ms = now_ms();
    task->deferred = 0;
    if (plan_open(&task->ledger, directory, &plan, &ignored) <= 0)
        return;
    task->deferred = plan.count;
    plan_free(&plan);
}

static int visit(struct ledger_task *task, struct ledger_location *location)
{
    const struct store *store = task->store;
    struct error *error = &task->error;
    if (task->kind == LEDGER_TASK_FINISH && store->identity.nodes == 1 &&
        remove_by_lock(task, location))
        return 0;
    if (task->ledger.fd < 0 &&
        custody_open_ledger(&store->identity, location, task->lock, &task->ledger, error) < 0)
        return fail_to_open(task, location);
    if (lock_again(task) < 0)
        return -1;
    if (task->kind == LEDGER_TASK_FINISH)
        return finish(task, location);
    tend_leases(task);
    if (task->may_point && should_point(task))
        point(task, location, true);
    if (task->kind == LEDGER_TASK_WRITE && write_page(task) < 0)
        return -1;
    if (task->explain)
        explain_direct_writes(store, location);
    struct ledger_bell bell;
    if (ledger_read_bell_page(&task->ledger, &bell, error) < 0 ||
        (bell.value != task->bell && ledger_reread_header(&task->ledger, error) < 0))
        return -1;
    task->bell = bell.value;
    task->question = bell.roll_call.question;
    count_deferred(task, location->directory);
    return 0;
}

void ledger_task_run(struct ledger_task *task)
{
    struct ledger_location location;
    task->error.code = 0;
    task->was_done = task->has_bidder = false;
    /* The name, not an old descriptor, says whether the ledger is still this open's. */
    if (task->kind == LEDGER_TASK_FINISH) {
        ledger_close(&task->ledger);
        sys_close(&task->leases);
    }
    if (custody_locate(&task->store->identity, task->directory, &location, &task->error) < 0)
        return;
    int result = visit(task, &location);
    if (result == 0)
        task->error.code = 0;
    if (result < 0 || task->kind == LEDGER_TASK_FINISH)
        ledger_close(&task->ledger);
    if (task->kind == LEDGER_TASK_FINISH && (result == 0 || task->error.code == CUSTODY_HELD))
        sys_close(&task->lock);
    custody_leave(&location, task->directory);
}
