/* A call is deferred only behind a file that every rank has closed. So every rank knows where
 * markers may be, for as long as that file's ledger lasts, and looks for them nowhere else.
 *
 * The plan is run by whichever node finishes last. A client that caches would go on with the names
 * as they were, and might open the new checkpoint for the next one's temporary file. So in such a
 * directory each name is looked up afresh, until a while after the ledger has gone. */
#include "interpose/file/guard_plan.h"

#include "common/base/path.h"
#include "common/base/sys.h"
#include "common/ledger/defer.h"
#include "interpose/file/await_closed.h"
#include "interpose/file/await_plan.h"
#include "interpose/file/registry.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { LOOK_EVERY_MS = 500 };

static bool identify(int directory, struct file_facts *facts)
{
    return ledger_examine(directory, "", AT_STATX_DONT_SYNC, facts) == 0;
}

static bool release_if_gone(struct closed *closed)
{
    closed->looked_ms = now_ms();
    if (ledger_exists(&closed->file.ledger) == 0)
        closed_release(closed);
    return !closed->guarded;
}

/* Queueing */

struct use {
    const struct file_facts *file;
    bool found;
};

static void note_handle(struct handle *handle, void *context)
{
    struct use *use = context;
    use->found |= handle->file.inode == use->file->id.inode;
}

/* Programs delete a scratch file and go on writing to it, which would look like newer data. */
static bool is_in_use(const struct file_facts *file)
{
    struct use use = {file, false};
    struct file_facts facts;
    registry_visit(note_handle, &use);
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return true;
    for (const struct dirent *item; !use.found && (item = readdir(listing));)
        use.found = *item->d_name != '.' && identify((int)strtol(item->d_name, NULL, 10), &facts) &&
                    facts.id.inode == file->id.inode && facts.device == file->device;
    closedir(listing);
    return use.found;
}

struct request {
    struct file_facts directory;
    const char *source, *name;
    const struct closed *last; /* only compared */
    bool blocked;
    enum deferral result;
};

static bool orders_there(const struct closed *closed, const void *request)
{
    return closed->guarded && closed->renames.orders &&
           closed_lies_in(closed, &((const struct request *)request)->directory);
}

static void note_last(struct closed *closed, void *request)
{
    ((struct request *)request)->last = closed->renames.defers ? closed : NULL;
}

static void queue_behind(struct closed *closed, void *context)
{
    struct request *request = context;
    const struct pfs_file *file = &closed->file;
    if (request->blocked || !closed_has_directory(closed))
        return;
    if (closed != request->last) {
        request->blocked = !release_if_gone(closed) && await_closed(closed, true) < 0;
        return;
    }
    struct gate gate = {&file->ledger, file->open_id, file->inode, closed->renames.locks,
                        is_in_use};
    request->result = defer_operation(&gate, request->source, request->name);
    request->blocked = true;
    if (request->result != DEFERRAL_QUEUED)
        return;
    closed->plan_owed = closed->awaited;
    report_deferral();
}

static bool identify_parent(const struct posix_file *file, struct file_facts *facts)
{
    int parent = file->path ? path_open_parent(file->directory, file->path) : -1;
    bool known = parent >= 0 && identify(parent, facts);
    sys_close(&parent);
    return known;
}

/* Whether `file` lies in `directory`, as `other` does. */
static bool has_parent(const struct posix_file *file, const struct posix_file *other,
                       const struct file_facts *directory)
{
    struct file_facts own;
    size_t length = (size_t)(path_last_name(other->path) - other->path);
    if (file->path && file->directory == other->directory &&
        path_last_name(file->path) == file->path + length &&
        strncmp(file->path, other->path, length) == 0)
        return true;
    return identify_parent(file, &own) && own.device == directory->device &&
           own.id.inode == directory->id.inode;
}

enum deferral guard_plan_defer(const struct posix_file *from, const struct posix_file *to)
{
    struct request request = {.result = DEFERRAL_WAITS};
    if (!closed_any_orders() || !identify_parent(to, &request.directory) ||
        (from && !has_parent(from, to, &request.directory)))
        return DEFERRAL_WAITS;
    request.source = from ? path_last_name(from->path) : NULL;
    request.name = path_last_name(to->path);
    closed_each(orders_there, &request, note_last, &request);
    if (request.last)
        closed_each(orders_there, &request, queue_behind, &request);
    return request.result;
}

/* Hiding */

struct watch {
    struct file_facts directory;
    const char *name;
    struct file_facts named;
    bool reaps;         /* it may spend a look on whether the ledgers have gone */
    int64_t timeout_ms; /* 0 if no marker can be there */
    bool stale;
};

static bool watches(const struct closed *closed, const void *watch)
{
    return closed->renames.defers && (closed->guarded || now_ms() < closed->stale_until_ms) &&
           closed_lies_in(closed, &((const struct watch *)watch)->directory);
}

/* With no look at the ledger, the directory would be watched for ever. */
static void note_watcher(struct closed *closed, void *context)
{
    struct watch *watch = context;
    if (!closed_has_directory(closed))
        return;
    if (watch->reaps && closed->guarded && now_ms() - closed->looked_ms > LOOK_EVERY_MS)
        (void)release_if_gone(closed);
    if (closed->guarded)
        watch->timeout_ms = closed->file.timeout_ms;
    watch->stale |= closed->multi_node && closed->file.filesystem->stale;
}

static struct watch watch_of(int directory, const char *name, bool reaps)
{
    struct watch watch = {.name = name, .reaps = reaps};
    if (closed_any_orders() && identify(directory, &watch.directory))
        closed_each(watches, &watch, note_watcher, &watch);
    return watch;
}

static void refresh_if_named(struct closed *closed, void *context)
{
    const struct watch *watch = context;
    if (closed->file.inode == watch->named.id.inode)
        closed_refresh_as(closed, watch->name);
}

/* Returns whether the name is a link's. */
static bool refresh(struct watch *watch, int directory)
{
    filesystem_refresh_directory(filesystem_of(directory), directory);
    if (ledger_examine_afresh(directory, watch->name, &watch->named) < 0)
        return false;
    closed_each(watches, watch, refresh_if_named, watch);
    return S_ISLNK(watch->named.mode);
}

struct passage {
    unsigned flags;
    bool refused;
};

/* A name that a blocked plan would only have taken away still has what it had, which may be the
 * last good checkpoint. */
static bool await_name(int directory, const char *name, void *context)
{
    struct passage *passage = context;
    struct watch watch = watch_of(directory, name, true);
    struct plan_wait wait = {.what = bridge->caller()->name, .timeout_ms = watch.timeout_ms};
    struct error error;
    int64_t began_ns = now_ns();
    enum plan_outcome outcome =
        watch.timeout_ms ? await_marker(&wait, directory, name, &error) : PLAN_NONE;
    if (outcome != PLAN_NONE)
        report_posix_wait(now_ns() - began_ns);
    if (outcome == PLAN_BLOCKED)
        say_once(SAY_ERROR, "%s: %s", name, error.text);
    if (outcome == PLAN_BLOCKED || outcome == PLAN_DROPPED)
        passage->refused =
            wait.fills || passage->flags & (GUARD_CHANGES | GUARD_MOVES | GUARD_UNLINKS);
    bool goes_on = (!watch.stale && outcome == PLAN_NONE) || refresh(&watch, directory);
    return goes_on && !passage->refused;
}

bool guard_plan_await(const struct posix_file *file)
{
    struct passage passage = {file->flags, false};
    if (file->path && closed_any_orders())
        path_walk(file->directory, file->path, !(file->flags & (GUARD_MOVES | GUARD_UNLINKS)),
                  await_name, &passage);
    return !passage.refused;
}

bool guard_plan_refresh_name(int directory, const char *name, bool surely)
{
    struct watch watch = watch_of(directory, name, false);
    return (!watch.stale && !surely) || refresh(&watch, directory);
}

static bool refresh_name(int directory, const char *name, void *all)
{
    return guard_plan_refresh_name(directory, name, *(bool *)all);
}

void guard_plan_refresh(const char *path, bool all)
{
    if (all || closed_any_orders())
        path_walk(AT_FDCWD, path, true, refresh_name, &all);
}
