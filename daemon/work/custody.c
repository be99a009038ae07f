#include "daemon/work/custody.h"

#include "common/base/sys.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static const char *base_name(const struct identity *identity)
{
    return strrchr(identity->path, '/') + 1;
}

int custody_locate(const struct identity *identity, int directory, struct ledger_location *location,
                   struct error *error)
{
    char parent[PATH_MAX];
    ledger_name(base_name(identity), location->name);
    text_copy(parent, (size_t)(base_name(identity) - identity->path) + 1, identity->path);
    location->directory =
        directory >= 0 ? directory : open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return location->directory < 0 ? error_system(error, "cannot reach %s", parent) : 0;
}

void custody_leave(struct ledger_location *location, int directory)
{
    if (location->directory != directory)
        sys_close(&location->directory);
}

int custody_open_ledger(const struct identity *identity, const struct ledger_location *location,
                        struct ledger *ledger, struct error *error)
{
    if (ledger_open(location, ledger, error) < 0) {
        if (error->code == ENOENT)
            return error_set(error, CUSTODY_HELD, "its ledger is gone");
        if (error->code == ENODATA || error->code == EBADMSG || error->code == ENOTSUP ||
            error->code == EPROTONOSUPPORT)
            error->code = CUSTODY_HELD;
        return -1;
    }
    const struct ledger_header *header = &ledger->header;
    if (header->open_id == identity->open_id && header->nodes == identity->nodes &&
        !(header->flags & LEDGER_SUPERSEDED))
        return 0;
    ledger_close(ledger);
    return error_set(error, CUSTODY_HELD, "a later job has opened it");
}

int custody_find(const struct store *store, const struct ledger_location *location, bool force,
                 struct error *error)
{
    struct stat status;
    const char *name = base_name(&store->identity);
    ledger_refresh(location);
    int fd = openat(location->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        /* With the ledger missing too, this may be a mount point with nothing mounted. */
        if (ledger_exists(location) == 1)
            return error_set(error, CUSTODY_HELD, "it was deleted or renamed");
        return error_set(error, ENOENT, "it is missing; is its file system mounted?");
    }
    if (fd < 0 || fstat(fd, &status) < 0)
        error_system(error, "cannot open it");
    else if (!S_ISREG(status.st_mode) || (status.st_ino != store->identity.inode && !force))
        error_set(error, CUSTODY_HELD, "another file has its name now");
    else
        return fd;
    sys_close(&fd);
    return -1;
}

static bool explains(const struct identity *identity, int64_t mtime_ns, int64_t recorded_ns,
                     int64_t writing_ns)
{
    return mtime_ns <= recorded_ns ||
           (writing_ns > 0 && mtime_ns - identity->timeout_ms * 1000000 <= writing_ns);
}

struct change {
    const struct identity *identity;
    int64_t mtime_ns;
};

static bool page_explains(void *context, uint32_t node, const struct ledger_page *page)
{
    (void)node;
    const struct change *change = context;
    return explains(change->identity, change->mtime_ns, page->mtime_ns, page->writing_ns);
}

static int check_mtime(const struct store *store, struct ledger *ledger, int64_t mtime_ns,
                       struct error *error)
{
    const struct identity *identity = &store->identity;
    int64_t writing_ns = board_unexplained_ns(store->board);
    if (explains(identity, mtime_ns, store->board->mtime_ns, writing_ns))
        return 0;
    struct change change = {identity, mtime_ns};
    int found = identity->nodes > 1 ? ledger_each_page(ledger, page_explains, &change, error) : 0;
    if (found != 0)
        return MIN(found, 0);
    return error_set(error, CUSTODY_HELD, "something else has written to it since");
}

static int check_unchanged(const struct store *store, struct ledger *ledger, int target,
                           struct error *error)
{
    struct statx status;
    if (statx(target, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status) < 0)
        return error_system(error, "cannot examine it");
    if (status.stx_nlink == 0)
        return error_set(error, CUSTODY_HELD, "it was deleted");
    if ((int64_t)status.stx_size < store->board->size)
        return error_set(error, CUSTODY_HELD, "it has shrunk from %" PRId64 " to %" PRId64 " bytes",
                         store->board->size, (int64_t)status.stx_size);
    int64_t mtime_ns =
        timespec_ns((struct timespec){status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec});
    /* As `cp -p` leaves it. The margin is for clocks that differ. */
    if (mtime_ns < store->board->mtime_ns &&
        mtime_ns < store->identity.created_ns - store->identity.timeout_ms * 1000000)
        return error_set(error, CUSTODY_HELD, "an older version has been put in its place");
    return check_mtime(store, ledger, mtime_ns, error);
}

static int check(const struct store *store, const struct ledger_location *location, int target,
                 bool whole, struct error *error)
{
    struct ledger ledger;
    struct stat status;
    bool live = store_has_ranks(store, 0, ENTRY_MAX_SLOTS);
    if (custody_open_ledger(&store->identity, location, &ledger, error) < 0) {
        /* A program may go on using a file that it has deleted, directory and all. */
        bool unseen = live && fstat(target, &status) == 0 && status.st_nlink == 0;
        return unseen ? 0 : -1;
    }
    int result = whole && !live ? check_unchanged(store, &ledger, target, error) : 0;
    ledger_close(&ledger);
    return result;
}

int custody_check(const struct store *store, const struct ledger_location *location, int target,
                  struct error *error)
{
    return check(store, location, target, true, error);
}

int custody_recheck(const struct store *store, const struct ledger_location *location, int target,
                    struct error *error)
{
    return check(store, location, target, false, error);
}
