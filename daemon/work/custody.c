#include "daemon/work/custody.h"

#include "common/base/sys.h"
#include "common/ledger/find.h"
#include "common/ledger/leases.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* The nodes of a job that is killed do not die at one moment, nor do their clocks agree. */
#define LEASE_MARGIN_NS INT64_C(2000000000)

static const char *base_name(const struct identity *identity)
{
    return strrchr(identity->path, '/') + 1;
}

int custody_locate(const struct identity *identity, int directory, struct ledger_location *location,
                   struct error *error)
{
    char parent[PATH_MAX];
    ledger_inode_name(identity->inode, location->name);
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

static int open_ledger(const struct identity *identity, const struct ledger_location *location,
                       int known, struct ledger *ledger, struct error *error)
{
    if (!ledger_borrow(location, known, ledger) && ledger_open(location, ledger, error) < 0) {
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

/* One that the first release has made has only its plain name. */
int custody_open_ledger(const struct identity *identity, struct ledger_location *location,
                        int known, struct ledger *ledger, struct error *error)
{
    struct ledger_location plain = {.directory = location->directory};
    struct error second;
    int result = open_ledger(identity, location, known, ledger, error);
    if (result == 0 || error->code != CUSTODY_HELD)
        return result;
    ledger_name(base_name(identity), plain.name);
    result = open_ledger(identity, &plain, -1, ledger, &second);
    if (result == 0)
        *location = plain;
    if (result == 0 || second.code != CUSTODY_HELD || ledger_exists(location) == 0)
        *error = result == 0 ? (struct error){0} : second;
    return result;
}

static int open_if_same(int directory, const char *name, struct file_id id)
{
    struct file_facts facts;
    int fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && (ledger_examine(fd, "", 0, &facts) < 0 || !S_ISREG(facts.mode) ||
                    !file_id_agrees(facts.id, id)))
        sys_close(&fd);
    return fd;
}

/* Under a name that the job did not give it, the inode number alone could be a later file's. */
static int find_by_header(const struct ledger_header *header, int home)
{
    struct file_id id = ledger_target_id(header);
    char name[256];
    int directory = *header->annex.away
                        ? openat(home, header->annex.away, O_PATH | O_DIRECTORY | O_CLOEXEC)
                        : home;
    int fd = open_if_same(directory, header->name, id);
    if (fd < 0 && ledger_search(directory, id, name) > 0) {
        fd = open_if_same(directory, name, id);
        if (!id.birth_ns && ledger_has_pointer(sys_link_to(fd).text) <= 0)
            sys_close(&fd);
    }
    if (directory != home)
        sys_close(&directory);
    return fd;
}

/* A mount point with nothing mounted has no ledger, and is not the directory that the job used. */
static bool is_mounted(const struct identity *identity, const struct ledger_location *location)
{
    struct ledger_location plain = {.directory = location->directory};
    struct file_facts directory;
    ledger_name(base_name(identity), plain.name);
    return ledger_exists(location) == 1 || ledger_exists(&plain) == 1 ||
           (ledger_examine(location->directory, "", 0, &directory) == 0 &&
            directory.device == identity->device && directory.id.birth_ns < identity->created_ns);
}

/* A rank that is outside MPI cannot hand a restarted daemon its descriptor. The rank holds the
 * inode, so while it lives no other file has that number. */
static int find_through_ranks(const struct store *store)
{
    for (uint32_t i = 0; i < board_slots(store->board); i++) {
        const struct slot *slot = &store->board->slot[i];
        struct file_facts facts;
        char link[64];
        text_format(link, sizeof link, "/proc/%d/fd/%d", slot->pid, slot->target);
        int fd = slot->state == SLOT_OPEN ? open(link, O_PATH | O_CLOEXEC) : -1;
        if (fd >= 0 && ledger_examine(fd, "", 0, &facts) == 0 &&
            facts.device == store->identity.device && facts.id.inode == store->identity.inode &&
            store_has_ranks(store, i, 1))
            return fd;
        sys_close(&fd);
    }
    return -1;
}

int custody_find(const struct store *store, const struct ledger_location *location, bool force,
                 struct error *error)
{
    const struct identity *identity = &store->identity;
    struct ledger_location own = *location;
    struct ledger ledger;
    struct file_facts facts;
    struct file_id id = {identity->inode, 0};
    bool has_ledger = custody_open_ledger(identity, &own, -1, &ledger, error) == 0;
    if (has_ledger)
        ledger_close(&ledger);
    /* Its name and its inode number may be another file's now. Only a rank can still reach it. */
    if (store->board->deleted || (has_ledger && ledger.header.flags & LEDGER_DELETED)) {
        int fd = find_through_ranks(store);
        return fd >= 0 ? fd : error_set(error, ENOENT, "its job has deleted it");
    }
    if (has_ledger) {
        id.birth_ns = ledger.header.annex.birth_ns;
        int fd = find_by_header(&ledger.header, location->directory);
        if (fd >= 0)
            return fd;
    }
    int fd = openat(location->directory, base_name(identity), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        if (is_mounted(identity, location))
            return error_set(error, CUSTODY_HELD, "it was deleted, or moved to another directory");
        return error_set(error, ENOENT, "it is missing; is its file system mounted?");
    }
    if (fd < 0 || ledger_examine(fd, "", 0, &facts) < 0)
        error_system(error, "cannot open it");
    else if (!S_ISREG(facts.mode) || (!file_id_agrees(facts.id, id) && !force))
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

static bool wrote_later(void *context, uint32_t node, const struct ledger_page *page)
{
    const struct store *store = context;
    return node != store->identity.node &&
           page->note.wrote_ns - LEASE_MARGIN_NS > store->board->witnessed_ns;
}

/* Every rank of the job has entered the close by then, and so writes no more. */
static bool was_closed(const struct board *board)
{
    for (uint32_t i = 0; i < board_slots(board); i++)
        if (board->slot[i].state == SLOT_CLOSED && board->slot[i].logged_call != SLOT_UNTAKEN)
            return true;
    return false;
}

static bool needs_leases(const struct board *board)
{
    return board->witnessed_ns && !was_closed(board);
}

/* Leases end with the node's last process, or when the server evicts the node. Other nodes may then
 * write those bytes without waiting. */
static int check_leases(const struct store *store, struct ledger *ledger, struct error *error)
{
    const struct board *board = store->board;
    uint32_t epoch = board->leases.epoch;
    bool should_last = board->leases.daemon_shares && board->leases.since_ns;
    if (!needs_leases(board))
        return 0;
    int held = lease_test_sentinels(ledger->fd, store->identity.node, 1);
    if (held < 0)
        return error_system(error, "cannot test its leases");
    if (held || epoch != board->leases.epoch || was_closed(board))
        return 0;
    if (should_last)
        return error_set(error, CUSTODY_HELD, "the file system has dropped this node's locks");
    int found = ledger_each_page(ledger, wrote_later, (void *)store, error);
    return found > 0 ? error_set(error, CUSTODY_HELD,
                                 "other nodes went on writing to it after this one died")
                     : found;
}

static int check(const struct store *store, const struct ledger_location *location, int known,
                 int target, bool whole, struct error *error)
{
    struct ledger ledger;
    struct ledger_location own = *location;
    struct stat status;
    bool live = store_has_ranks(store, 0, ENTRY_MAX_SLOTS);
    /* Leases do not show through the description that owns them. */
    bool leased = needs_leases(store->board);
    if (custody_open_ledger(&store->identity, &own, leased ? -1 : known, &ledger, error) < 0) {
        /* A program may go on using a file that it has deleted, directory and all. */
        bool unseen =
            store->board->deleted || (live && fstat(target, &status) == 0 && status.st_nlink == 0);
        return unseen ? 0 : -1;
    }
    bool matters = !(ledger.header.flags & LEDGER_DELETED);
    int result = whole && !live && matters ? check_unchanged(store, &ledger, target, error) : 0;
    if (result == 0 && matters && leased)
        result = check_leases(store, &ledger, error);
    ledger_close(&ledger);
    return result;
}

int custody_check(const struct store *store, const struct ledger_location *location, int known,
                  int target, struct error *error)
{
    return check(store, location, known, target, true, error);
}

int custody_recheck(const struct store *store, const struct ledger_location *location, int known,
                    int target, struct error *error)
{
    return check(store, location, known, target, false, error);
}
