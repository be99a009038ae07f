#include "interpose/file/sieve_locks.h"

#include "common/base/sys.h"
#include "common/ledger/ledger.h"

#include <fcntl.h>

#define BAN_AT LEDGER_SIEVE_LOCKS_AT
#define RANGES_AT (BAN_AT + 1)
/* The file's bytes from here on share one lock. */
#define LAST_BYTE (INT64_MAX - RANGES_AT - 1)

static struct flock ban(short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = BAN_AT, .l_len = 1};
}

static struct flock bytes(short type, struct range range)
{
    int64_t first = MIN(range.start, LAST_BYTE), last = MIN(range.end - 1, LAST_BYTE);
    return (struct flock){.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = RANGES_AT + first,
                          .l_len = last + 1 - first};
}

static int set(const struct sieve_locks *locks, struct flock lock, struct error *error)
{
    if (waiting_set_lock(locks->waiting, locks->fd, lock) < 0)
        return error_system(error, "cannot write, since its ledger cannot be locked "
                                   "(the hint romio_ds_write=disable does without locks)");
    return 0;
}

static int open_if_shared(const struct pfs_file *file)
{
    struct ledger ledger;
    if (ledger_open(&file->ledger, &ledger, &(struct error){0}) < 0)
        return -1;
    if (ledger.header.nodes < 2)
        ledger_close(&ledger);
    return ledger.fd;
}

bool sieve_locks_open(struct sieve_locks *locks, const struct pfs_file *file, int ledger)
{
    if (locks->fd < 0 && filesystem_locks_cross(file->fd)) {
        locks->fd = ledger >= 0 ? sys_reopen(ledger, O_RDWR) : open_if_shared(file);
        sys_lift(&locks->fd);
    }
    return locks->fd >= 0;
}

/* Some file systems drop a closed description's locks only later. */
void sieve_locks_close(struct sieve_locks *locks)
{
    sieve_locks_lift_ban(locks);
    sys_close(&locks->fd);
    locks->needed = false;
}

int sieve_locks_take(struct sieve_locks *locks, struct range range, bool exclusive,
                     struct error *error)
{
    int result = set(locks, bytes(exclusive ? F_WRLCK : F_RDLCK, range), error);
    locks->in_range = result == 0;
    return result;
}

int sieve_locks_release(struct sieve_locks *locks, struct error *error)
{
    locks->in_range = false;
    return set(locks, bytes(F_UNLCK, (struct range){0, INT64_MAX}), error);
}

/* A sieve looks for the ban after it has its range. So either it sees the ban, or this waits. */
int sieve_locks_cover(struct sieve_locks *locks, struct error *error)
{
    if (!locks->needed || locks->in_range || locks->bans)
        return 0;
    if (set(locks, ban(F_RDLCK), error) < 0 ||
        sieve_locks_take(locks, (struct range){0, INT64_MAX}, false, error) < 0)
        return -1;
    locks->bans = true;
    return sieve_locks_release(locks, error);
}

/* One that stays costs only time. */
void sieve_locks_lift_ban(struct sieve_locks *locks)
{
    if (locks->bans)
        (void)set(locks, ban(F_UNLCK), &(struct error){0});
    locks->bans = false;
}

bool sieve_locks_see_ban(const struct sieve_locks *locks)
{
    struct flock lock = ban(F_WRLCK);
    return fcntl(locks->fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}
