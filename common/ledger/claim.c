/* "Check that it is the old ledger, then unlink" could remove a new one made between the two steps,
 * and of two callers that rewrite the header, one could undo the other. So a caller first locks the
 * header and creates a claim file exclusively, and only then checks and acts.
 *
 * The file serves mounts that have no locks, and the first release. The lock cannot be taken from a
 * caller that is only stalled, and shows when the file is a dead caller's. */
#include "common/ledger/claim.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ledger/locks.h"
#include "common/ledger/plan_run.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A claim lives for milliseconds, or at most BLANK_LIFE_MS. One that lasts so long is dead. */
    CLAIM_LIFE_MS = 10000,
    UNLOCKED_CLAIM_LIFE_MS = 1000,
    BLANK_LIFE_MS = 2000,
    PATIENCE_MS = 15000,
    POLL_MS = 5,
};

static struct ledger_location claim_of(const struct ledger_location *location, uint64_t open_id)
{
    struct ledger_location claim = {.directory = location->directory};
    text_format(claim.name, sizeof claim.name, "%s.%016" PRIx64, location->name, open_id);
    return claim;
}

static int fail_claimed(struct error *error)
{
    return error_set(error, EAGAIN, "another process is changing the ledger");
}

/* Its age is measured by watching it, since its times come from another machine's clock. */
static int outlast(const struct ledger_location *file, int64_t life_ms, struct error *error)
{
    struct file_facts first;
    int64_t end = now_ms() + life_ms;
    bool stays = ledger_examine(file->directory, file->name, 0, &first) == 0;
    while (stays && now_ms() < end) {
        sys_sleep_ms(POLL_MS);
        ledger_refresh(file);
        stays = ledger_name_leads_to(file->directory, file->name, first.id);
    }
    if (stays)
        unlinkat(file->directory, file->name, 0);
    return fail_claimed(error);
}

static int make_empty(const struct ledger_location *file, struct error *error)
{
    if (mknodat(file->directory, file->name, S_IFREG | 0600, 0) == 0)
        return 0;
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    int fd = errno == EEXIST ? -1 : openat(file->directory, file->name, flags, 0600);
    if (fd < 0)
        return error_system(error, "cannot make %s", file->name);
    sys_close(&fd);
    return 0;
}

/* A read-only mount refuses even a name that does not exist, and EPERM means another user's claim.
 */
static int remove_file(const struct ledger_location *file, struct error *error)
{
    if (unlinkat(file->directory, file->name, 0) == 0 || errno == ENOENT || errno == EPERM)
        return 0;
    int code = errno;
    if (ledger_exists(file) <= 0)
        return 0;
    errno = code;
    return error_system(error, "cannot remove %s", file->name);
}

static int exclude_others(struct claim *claim, uint64_t open_id, enum claim_kind kind,
                          struct ledger_draft *successor, struct error *error)
{
    int locked = lock_header(claim->ledger.fd);
    if (locked < 0)
        return fail_claimed(error);
    claim->locked = locked;
    if (kind == CLAIM_BY_LOCK)
        return locked ? 0 : error_set(error, ENOLCK, "the ledger cannot be locked");
    struct ledger_location file = claim_of(&claim->location, open_id);
    if ((successor ? ledger_create(&file, successor, error) : make_empty(&file, error)) == 0) {
        claim->file = file;
        return 0;
    }
    if (error->code == EEXIST)
        return outlast(&file, locked ? UNLOCKED_CLAIM_LIFE_MS : CLAIM_LIFE_MS, error);
    return kind == CLAIM_HEADER && error->code == EACCES ? 0 : -1;
}

/* A client may remember the name of a ledger that another has removed. */
static int is_still(struct claim *claim, uint64_t open_id, struct error *error)
{
    struct ledger *ledger = &claim->ledger;
    if (ledger_examine(ledger->fd, "", AT_STATX_FORCE_SYNC, &ledger->file) < 0)
        return errno == ESTALE || errno == ENOENT
                   ? 0
                   : error_system(error, "cannot examine the ledger");
    ledger_refresh(&claim->location);
    if (ledger->file.links == 0 ||
        !ledger_name_leads_to(claim->location.directory, claim->location.name, ledger->file.id))
        return 0;
    /* A ledger is blank from its creation until its maker's first write. */
    int64_t end = now_ms() + BLANK_LIFE_MS;
    while (ledger_reread_header(ledger, error) < 0) {
        if (error->code != ENODATA && error->code != EBADMSG)
            return -1;
        if (open_id || error->code == EBADMSG || now_ms() > end) {
            ledger->header = (struct ledger_header){0};
            break;
        }
        sys_sleep_ms(POLL_MS);
    }
    return ledger->header.open_id == open_id;
}

int claim_take(const struct ledger_location *location, uint64_t open_id, enum claim_kind kind,
               struct ledger_draft *successor, struct claim *claim, struct error *error)
{
    *claim = (struct claim){.location = *location};
    if (ledger_open_file(location, &claim->ledger, error) < 0)
        return error->code == ENOENT ? 0 : error->code == ESTALE ? fail_claimed(error) : -1;
    int result = exclude_others(claim, open_id, kind, successor, error);
    if (result == 0)
        result = is_still(claim, open_id, error);
    if (result > 0)
        return 1;
    if (successor && *claim->file.name)
        sys_close(&successor->lock);
    (void)claim_release(claim, &(struct error){0});
    return result;
}

int claim_await(const struct ledger_location *location, uint64_t open_id, enum claim_kind kind,
                struct claim *claim, struct error *error)
{
    int result;
    int64_t end = now_ms() + PATIENCE_MS;
    while ((result = claim_take(location, open_id, kind, NULL, claim, error)) < 0 &&
           error->code == EAGAIN && now_ms() < end)
        sys_sleep_ms(POLL_MS);
    return result;
}

bool claim_borrow(const struct ledger_location *location, uint64_t open_id, enum claim_kind kind,
                  int fd, struct claim *claim)
{
    struct error ignored;
    char name[256];
    if (fd < 0)
        return false;
    *claim = (struct claim){.ledger = {.fd = fd, .borrowed = true},
                            .location = *location,
                            .borrowed = true,
                            .lender = fd};
    if (exclude_others(claim, open_id, kind, NULL, &ignored) == 0 && claim->locked &&
        ledger_borrow(location, fd, &claim->ledger) && claim->ledger.header.open_id == open_id) {
        ledger_inode_name(claim->ledger.header.inode, name);
        if (strcmp(name, location->name) == 0)
            return true;
    }
    (void)claim_release(claim, &ignored);
    return false;
}

int claim_release(struct claim *claim, struct error *error)
{
    if (claim->borrowed)
        unlock_header(claim->lender);
    int result = *claim->file.name ? remove_file(&claim->file, error) : 0;
    ledger_close(&claim->ledger);
    return result;
}

int claim_unlink(const struct claim *claim, int directory, const char *name, struct error *error)
{
    /* claim_borrow has just seen that one, under the lock. A ledger that has followed its file may
     * since have lost it, by way of another directory. */
    bool seen = claim->borrowed && !*claim->ledger.header.annex.away &&
                directory == claim->location.directory && strcmp(name, claim->location.name) == 0;
    if (!(seen || ledger_name_leads_to(directory, name, claim->ledger.file.id)) ||
        unlinkat(directory, name, 0) == 0 || errno == ENOENT)
        return 0;
    return error_system(error, "cannot remove the ledger %s", name);
}

static int unlink_in(const struct claim *claim, int directory, struct error *error)
{
    const struct ledger_header *header = &claim->ledger.header;
    char name[256];
    ledger_name(header->name, name);
    if (!(header->flags & LEDGER_NAMELESS) && claim_unlink(claim, directory, name, error) < 0)
        return -1;
    ledger_inode_name(header->inode, name);
    return claim_unlink(claim, directory, name, error);
}

static int unlink_names(const struct claim *claim, struct error *error)
{
    const struct ledger_location *location = &claim->location;
    const struct header_annex *annex = &claim->ledger.header.annex;
    const char *const others[] = {annex->away, annex->home};
    int result = 0;
    for (size_t i = 0; result == 0 && i < COUNT_OF(others) && *others[i]; i++) {
        int directory = openat(location->directory, others[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (directory >= 0)
            result = unlink_in(claim, directory, error);
        sys_close(&directory);
    }
    if (result < 0 || unlink_in(claim, location->directory, error) < 0)
        return -1;
    char name[256];
    ledger_inode_name(claim->ledger.header.inode, name);
    return strcmp(name, location->name)
               ? claim_unlink(claim, location->directory, location->name, error)
               : 0;
}

static int end_plan_and_unlink(struct claim *claim, enum plan_ending ending, struct error *error)
{
    int dropped = plan_end(&claim->ledger, claim->location.directory, ending, error);
    if (dropped > 0)
        say(SAY_WARN, "%s", error->text);
    if (dropped < 0 || unlink_names(claim, error) < 0)
        return -1;
    /* A lock on a ledger that has no name is in nobody's way. */
    claim->borrowed = false;
    return 0;
}

int claim_unlink_all(struct claim *claim, struct error *error)
{
    return end_plan_and_unlink(claim, PLAN_RUN_OR_DROP, error);
}

int ledger_remove(const struct ledger_location *location, uint64_t open_id, struct error *error)
{
    return ledger_remove_through(location, open_id, -1, error);
}

int ledger_remove_through(const struct ledger_location *location, uint64_t open_id, int fd,
                          struct error *error)
{
    struct claim claim;
    int result = claim_borrow(location, open_id, CLAIM_NAMES, fd, &claim)
                     ? 1
                     : claim_take(location, open_id, CLAIM_NAMES, NULL, &claim, error);
    if (result <= 0)
        return result;
    if (end_plan_and_unlink(&claim, PLAN_RUN_OR_KEEP, error) == 0)
        return claim_release(&claim, error) < 0;
    (void)claim_release(&claim, &(struct error){0});
    return -1;
}

/* A claim is made before the name goes, and outlives it. */
static bool is_left_at(const struct ledger_location *location, uint64_t open_id)
{
    struct ledger ledger;
    struct ledger_location claim = claim_of(location, open_id);
    if (ledger_open(location, &ledger, &(struct error){0}) == 0) {
        ledger_close(&ledger);
        if (ledger.header.open_id == open_id)
            return true;
    }
    return ledger_exists(&claim) > 0;
}

bool ledger_is_left(const struct ledger_location *location, const struct ledger_header *header)
{
    struct ledger_location by_inode = {.directory = location->directory};
    ledger_inode_name(header->inode, by_inode.name);
    return is_left_at(location, header->open_id) || is_left_at(&by_inode, header->open_id);
}

int ledger_change_flags(const struct ledger_location *location, uint64_t open_id, uint32_t set,
                        uint32_t clear, struct error *error)
{
    struct claim claim;
    int result = claim_await(location, open_id, CLAIM_HEADER, &claim, error);
    if (result <= 0)
        return result;
    claim.ledger.header.flags = (claim.ledger.header.flags | set) & ~clear;
    result = ledger_write_header(&claim.ledger, error) < 0 ? -1 : 1;
    (void)claim_release(&claim, &(struct error){0});
    return result;
}

int ledger_drop_claim(const struct ledger_location *location, uint64_t open_id, struct error *error)
{
    struct ledger_location file = claim_of(location, open_id);
    return ledger_exists(location) == 0 ? remove_file(&file, error) : 0;
}
