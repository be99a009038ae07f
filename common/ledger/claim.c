/* Removing or replacing a ledger that others may be removing or replacing too.
 *
 * "Check that it is the old one, then unlink" could remove a new ledger made between the two
 * steps. So a caller first creates the old ledger's claim file exclusively, and only the holder of
 * the claim checks and acts. File locks would be cheaper, but many sites mount without them. */
#include "common/ledger/claim.h"

#include "common/base/sys.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A claim lives for milliseconds, or at most BLANK_LIFE_MS. One this old belongs to a process that
 * died. */
enum { CLAIM_LIFE_S = 10, BLANK_LIFE_MS = 2000 };

static struct ledger_location claim_of(const struct ledger_location *location, uint64_t old_id)
{
    struct ledger_location claim = {.directory = location->directory};
    text_format(claim.name, sizeof claim.name, "%s.%016" PRIx64, location->name, old_id);
    return claim;
}

static int fail_claimed(const struct ledger_location *claim, struct error *error)
{
    struct stat status;
    if (fstatat(claim->directory, claim->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        time(NULL) - status.st_mtime > CLAIM_LIFE_S)
        unlinkat(claim->directory, claim->name, 0);
    return error_set(error, EAGAIN, "another process is changing the ledger");
}

/* A read-only mount refuses even a name that does not exist, and EPERM means another user's claim.
 */
static int release(const struct ledger_location *claim, struct error *error)
{
    if (unlinkat(claim->directory, claim->name, 0) == 0 || errno == ENOENT || errno == EPERM)
        return 0;
    int code = errno;
    if (ledger_exists(claim) <= 0)
        return 0;
    errno = code;
    return error_system(error, "cannot remove %s", claim->name);
}

/* A ledger is blank from its creation until its maker's first write. One that stays so is dead. */
static int open_settled(const struct ledger_location *location, struct ledger *ledger,
                        struct error *error)
{
    for (int64_t end = now_ms() + BLANK_LIFE_MS; ledger_open(location, ledger, error) < 0;
         sys_sleep_ms(5))
        if (error->code != ENODATA || now_ms() > end)
            return -1;
    return 0;
}

/* 1 if the ledger is still the old one, which is then stamped if `supersede`; 0 if not; or -1. */
static int is_still(const struct ledger_location *location, uint64_t old_id, bool supersede,
                    struct error *error)
{
    struct ledger ledger;
    if ((old_id ? ledger_open : open_settled)(location, &ledger, error) < 0) {
        if (error->code == ENODATA || error->code == EBADMSG)
            return old_id == 0;
        return error->code == ENOENT ? 0 : -1;
    }
    int result = ledger.header.open_id == old_id;
    ledger.header.flags |= LEDGER_SUPERSEDED;
    if (result && supersede && ledger_write_header(&ledger, error) < 0)
        result = -1;
    ledger_close(&ledger);
    return result;
}

int ledger_remove(const struct ledger_location *location, uint64_t old_id, struct error *error)
{
    struct ledger_location claim = claim_of(location, old_id);
    ledger_refresh(&claim);
    if (mknodat(claim.directory, claim.name, S_IFREG | 0600, 0) < 0) {
        int fd = errno == EEXIST ? -1
                                 : openat(claim.directory, claim.name,
                                          O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0)
            return errno == EEXIST
                       ? fail_claimed(&claim, error)
                       : error_system(error, "cannot remove the ledger %s", location->name);
        sys_close(&fd);
    }
    int result = is_still(location, old_id, false, error);
    if (result > 0 && unlinkat(location->directory, location->name, 0) < 0 && errno != ENOENT)
        result = error_system(error, "cannot remove the ledger %s", location->name);
    if (result >= 0)
        return release(&claim, error) < 0;
    unlinkat(claim.directory, claim.name, 0);
    return -1;
}

int ledger_drop_claim(const struct ledger_location *location, uint64_t old_id, struct error *error)
{
    struct ledger_location claim = claim_of(location, old_id);
    return ledger_exists(location) == 0 ? release(&claim, error) : 0;
}

int ledger_replace(const struct ledger_location *location, uint64_t old_id,
                   struct ledger_header *header, struct ledger_page *first, mode_t mode,
                   struct error *error)
{
    /* The claim is the new ledger, so the name is never without one. */
    struct ledger_location claim = claim_of(location, old_id);
    if (ledger_create(&claim, header, first, mode, error) < 0)
        return error->code == EEXIST ? fail_claimed(&claim, error) : -1;
    int result = is_still(location, old_id, true, error);
    if (result > 0 &&
        renameat(claim.directory, claim.name, location->directory, location->name) == 0)
        return 0;
    if (result > 0)
        error_system(error, "cannot replace the ledger %s", location->name);
    else if (result == 0)
        error_set(error, EAGAIN, "another process has changed the ledger");
    unlinkat(claim.directory, claim.name, 0);
    return -1;
}
