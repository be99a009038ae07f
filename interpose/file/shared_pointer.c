#include "interpose/file/shared_pointer.h"

#include "common/base/sys.h"

#include <errno.h>
#include <fcntl.h>

static int move(int64_t position, int64_t step, int64_t *next, struct error *error)
{
    if (position < 0 || __builtin_add_overflow(position, step, next))
        return error_set(error, EOVERFLOW, "it would pass the largest offset");
    return 0;
}

/* The board has 0 until the first move. */
static int64_t add_on_board(_Atomic int64_t *moved, int64_t first, int64_t step,
                            struct error *error)
{
    for (int64_t seen = *moved, next;;) {
        int64_t position = seen ? seen : first;
        if (move(position, step, &next, error) < 0)
            return -1;
        if (atomic_compare_exchange_strong(moved, &seen, next))
            return position;
    }
}

static int64_t add_under_lock(struct ledger *ledger, uint32_t page, int64_t first, int64_t step,
                              struct error *error)
{
    struct ledger_position stored;
    if (ledger_read_blocks(ledger, page, 1, &stored, sizeof stored, error) < 0)
        return -1;
    int64_t position = ledger_position_of(&stored, first, error);
    if (position < 0 || move(position, step, &stored.position, error) < 0)
        return -1;
    ledger_seal_position(&stored);
    return step > 0 && ledger_write_block(ledger, page, &stored, sizeof stored, error) < 0
               ? -1
               : position;
}

static int open_ledger(struct shared_pointer *pointer, const struct pfs_file *file,
                       struct error *error)
{
    if (pointer->is_open)
        return 0;
    if (ledger_open(&file->ledger, &pointer->ledger, error) < 0)
        return -1;
    sys_lift(&pointer->ledger.fd);
    pointer->is_open = true;
    if (pointer->ledger.header.open_id == file->open_id)
        return 0;
    shared_pointer_close(pointer);
    return error_set(error, EIO, "a later job has opened it");
}

static int64_t add_in_ledger(struct shared_pointer *pointer, const struct waiting *waiting,
                             int64_t first, int64_t step, struct error *error)
{
    if (open_ledger(pointer, waiting->file, error) < 0)
        return -1;
    struct ledger *ledger = &pointer->ledger;
    uint32_t page = LEDGER_FIRST_NODE_PAGE + ledger->header.nodes;
    struct flock lock = {.l_type = F_WRLCK, .l_start = (off_t)page * LEDGER_PAGE, .l_len = 1};
    /* A write that is refused O_DIRECT replaces the ledger's descriptor. */
    int holder = fcntl(ledger->fd, F_DUPFD_CLOEXEC, 0);
    int64_t position = waiting_set_lock(waiting, holder, lock) < 0
                           ? error_system(error, "cannot lock the ledger")
                           : add_under_lock(ledger, page, first, step, error);
    lock.l_type = F_UNLCK;
    (void)waiting_set_lock(waiting, holder, lock);
    sys_close(&holder);
    return position;
}

int64_t shared_pointer_add(struct shared_pointer *pointer, const struct staging *staging,
                           const struct waiting *waiting, int64_t first, int64_t step,
                           struct error *error)
{
    struct slot *leader = &staging->link.board->slot[staging->leader_slot];
    pointer->used = true;
    int64_t position = waiting->team->nodes > 1
                           ? add_in_ledger(pointer, waiting, first, step, error)
                           : add_on_board(&leader->pointer, first, step, error);
    if (position < 0)
        error_wrap(error, "cannot move its shared pointer, so the access was not made");
    return position;
}

void shared_pointer_close(struct shared_pointer *pointer)
{
    if (pointer->is_open)
        ledger_close(&pointer->ledger);
    pointer->is_open = false;
}
