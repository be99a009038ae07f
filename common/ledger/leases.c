#include "common/ledger/leases.h"

#include <errno.h>
#include <fcntl.h>

#define SENTINELS_AT (INT64_C(1) << 31)
#define LEASES_AT (INT64_C(1) << 32)
#define BIDS_AT (LEASE_REACH + BID_REACH)

static struct flock lock_of(int64_t start, int64_t length)
{
    return (struct flock){
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
}

static int take(int fd, struct flock lock)
{
    int result;
    while ((result = fcntl(fd, F_OFD_SETLK, &lock)) < 0 && errno == EINTR)
        continue;
    if (result < 0 && errno == EACCES)
        errno = EAGAIN;
    return result;
}

static int unlock(int fd, int64_t start, int64_t length)
{
    struct flock lock = lock_of(start, length);
    lock.l_type = F_UNLCK;
    return take(fd, lock);
}

static int test(int fd, struct flock *lock)
{
    while (fcntl(fd, F_OFD_GETLK, lock) < 0)
        if (errno != EINTR)
            return -1;
    return lock->l_type != F_UNLCK;
}

/* A length of 0 would mean all that follows. */
int lease_lock(int fd, struct range range)
{
    errno = EFBIG;
    if (range.end > LEASE_REACH)
        return -1;
    return range.start < range.end
               ? take(fd, lock_of(LEASES_AT + range.start, range.end - range.start))
               : 0;
}

int lease_lock_sentinel(int fd, uint32_t node)
{
    return take(fd, lock_of(SENTINELS_AT + node, 1));
}

int lease_lock_top(int fd, uint32_t node)
{
    return lease_lock(fd, (struct range){LEASE_REACH - node - 1, LEASE_REACH - node});
}

int lease_bid(int fd, struct range range)
{
    struct flock lock = lock_of(BIDS_AT + range.start, range.end - range.start);
    lock.l_type = F_RDLCK;
    return take(fd, lock);
}

int lease_withdraw_bid(int fd)
{
    return unlock(fd, BIDS_AT, BID_REACH);
}

static bool is_bid_for(int fd, int64_t offset)
{
    struct flock lock = lock_of(BIDS_AT + offset, 1);
    return test(fd, &lock) > 0;
}

/* Bytes are dropped on this answer, so the bounds that the server gives are checked. */
bool lease_find_bid(int fd, struct range within, struct range *bid)
{
    within.end = MIN(within.end, BID_REACH);
    if (within.start >= within.end)
        return false;
    struct flock lock = lock_of(BIDS_AT + within.start, within.end - within.start);
    if (test(fd, &lock) <= 0 || lock.l_type != F_RDLCK || lock.l_start < BIDS_AT ||
        lock.l_len <= 0 || lock.l_len > BIDS_AT + BID_REACH - lock.l_start)
        return false;
    *bid = (struct range){lock.l_start - BIDS_AT, lock.l_start - BIDS_AT + lock.l_len};
    return is_bid_for(fd, bid->start) && is_bid_for(fd, bid->end - 1);
}

int lease_test(int fd, struct range range, int64_t *start)
{
    range.end = MIN(range.end, LEASE_REACH);
    if (range.start >= range.end)
        return 0;
    struct flock lock = lock_of(LEASES_AT + range.start, range.end - range.start);
    int found = test(fd, &lock);
    if (found > 0 && start)
        *start = lock.l_start - LEASES_AT;
    return found;
}

int lease_test_sentinels(int fd, uint32_t first, uint32_t count)
{
    struct flock lock = lock_of(SENTINELS_AT + first, count);
    return count ? test(fd, &lock) : 0;
}

/* Each side raises its own flag and then reads the other's, so at most one goes on. */
bool lease_enter(struct board *board, struct slot *slot)
{
    slot->leasing = LEASING_LOGS;
    if (board->leases.releasing)
        lease_leave(slot);
    return slot->leasing != LEASING_NOT;
}

void lease_leave(struct slot *slot)
{
    slot->leasing = LEASING_NOT;
}

void lease_hold_drain(struct slot *slot)
{
    slot->leasing = LEASING_BIDS;
}

static bool any_reaches(const struct board *board, enum slot_leasing least)
{
    for (uint32_t i = 0; i < board_slots(board); i++)
        if (board->slot[i].state == SLOT_OPEN && board->slot[i].leasing >= least)
            return true;
    return false;
}

bool lease_holds_drain(const struct board *board)
{
    return any_reaches(board, LEASING_BIDS);
}

bool lease_is_in_use(const struct board *board)
{
    return any_reaches(board, LEASING_LOGS);
}

/* It may split a lock in two. */
void lease_give_up(struct board *board, int fd, struct range range)
{
    board->leases.epoch++;
    board->leases.count++;
    (void)unlock(fd, LEASES_AT + range.start, range.end - range.start);
}

/* A rank publishes before it leaves, so the flags are read first. */
static bool is_needed(const struct board *board)
{
    return lease_is_in_use(board) || board_overlaps(board, (struct range){0, INT64_MAX});
}

/* The daemon may die at any step: ranks stop trusting the locks before those go, and the count
 * keeps the next daemon trying until they have. */
void lease_release(struct board *board, int fd)
{
    struct lease_state *leases = &board->leases;
    leases->releasing = true;
    if (!is_needed(board)) {
        leases->since_ns = board->witnessed_ns = 0;
        leases->epoch++;
        leases->depth = leases->high = 0;
        board->cessions = 0;
        if (unlock(fd, SENTINELS_AT, LEASES_AT + LEASE_REACH - SENTINELS_AT) == 0)
            leases->count = 0;
    }
    leases->releasing = false;
}
