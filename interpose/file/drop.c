/* The kernel's drop passes over the pages that another drop has locked, and those stay readable
 * until that one has removed them. Ranks leave a barrier together, so they would read old bytes. */
#include "interpose/file/drop.h"

#include "common/base/sys.h"

#include <time.h>

enum { LOOK_NS = 20 * 1000 };

/* A turn that outlasts the timeout is a dead or a stopped rank's. The handle's lock stays held, so
 * that no other thread reads meanwhile. */
static int64_t take_turn(struct board *board, int64_t timeout_ms)
{
    for (;; nanosleep(&(struct timespec){0, LOOK_NS}, NULL)) {
        int64_t since = board->dropping_ms, now = now_ms();
        if ((!since || now - since > timeout_ms) &&
            atomic_compare_exchange_strong(&board->dropping_ms, &since, now))
            return now;
    }
}

void drop_in_turn(const struct pfs_file *file, struct board *board, struct range range)
{
    if (range.start >= range.end)
        return;
    int64_t turn = board ? take_turn(board, file->timeout_ms) : 0;
    filesystem_drop_pages(file->fd, range.start, range.end);
    if (board)
        atomic_compare_exchange_strong(&board->dropping_ms, &turn, 0);
}
