#include "daemon/file/handles.h"

#include <errno.h>
#include <stdlib.h>

struct handles {
    int count; /* of slots that are SLOT_OPEN */
    int connections;
    bool connected[ENTRY_MAX_SLOTS];
    int64_t closed_ns;
};

struct handles *handles_new(void)
{
    return calloc(1, sizeof(struct handles));
}

static void add_to_count(struct file *file, int change)
{
    file->handles->count += change;
    file->set->handles += change;
    bool any = file->handles->count > 0;
    if (file->state == FILE_NEW || (file->state == FILE_OPEN && !any))
        file_move(file, any ? FILE_OPEN : FILE_DRAINING);
}

void handles_adopt(struct file *file, uint32_t slots)
{
    int count = 0;
    for (uint32_t i = 0; i < slots; i++)
        count += file->store.board->slot[i].state == SLOT_OPEN;
    add_to_count(file, count);
}

static int open_slot(struct store *store, uint32_t *slot, struct error *error)
{
    struct board *board = store->board;
    /* A closed log has ended its last segment, so another handle can carry it on. */
    for (*slot = 0; *slot < ENTRY_MAX_SLOTS; ++*slot) {
        struct slot *candidate = &board->slot[*slot];
        if (candidate->state != SLOT_UNUSED &&
            (candidate->state != SLOT_CLOSED || log_offset(candidate->tail) != 0))
            continue;
        int fd = store_lock_slot(store, *slot);
        if (fd < 0 && errno == EAGAIN)
            continue;
        if (fd < 0)
            return error_system(error, "cannot lock the entry");
        candidate->hold = 0;
        candidate->closed = false;
        candidate->logged_call = SLOT_UNTAKEN;
        board->slots = MAX(board->slots, *slot + 1);
        candidate->state = SLOT_OPEN;
        return fd;
    }
    return error_set(error, EMFILE, "more than %d handles have it open on one node",
                     ENTRY_MAX_SLOTS);
}

int handles_add(struct file *file, uint32_t *slot, struct error *error)
{
    (void)INVARIANT(file->state == FILE_NEW || file->state == FILE_OPEN, NULL);
    int fd = open_slot(&file->store, slot, error);
    /* A new file whose first handle fails ends like one that was closed. */
    add_to_count(file, fd >= 0);
    return fd;
}

void handles_end(struct file *file, uint32_t slot, enum slot_state state)
{
    if (file->store.board->slot[slot].state != SLOT_OPEN)
        return;
    file->store.board->slot[slot].state = state;
    file->handles->closed_ns = clock_ns(CLOCK_REALTIME);
    add_to_count(file, -1);
    file_release_segments(file);
}

/* A slot whose reply was lost had no writer: its rank asks again, and gets another. */
bool handles_end_dead(struct file *file)
{
    const struct board *board = file->store.board;
    bool unconnected = false;
    for (uint32_t i = 0; file->handles->count > 0 && i < board_slots(board); i++) {
        if (board->slot[i].state != SLOT_OPEN || file->handles->connected[i])
            continue;
        const struct slot *slot = &board->slot[i];
        if (store_has_ranks(&file->store, i, 1))
            unconnected = true;
        else
            handles_end(file, i,
                        slot->closed || slot->logged_call == SLOT_UNTAKEN ? SLOT_CLOSED
                                                                          : SLOT_ABORTED);
    }
    return unconnected;
}

void handles_set_connected(struct file *file, uint32_t slot, bool connected)
{
    file->handles->connected[slot] = connected;
    file->handles->connections += connected ? 1 : -1;
    (void)INVARIANT(file->handles->connections >= 0, NULL);
}

bool handles_is_connected(const struct file *file, uint32_t slot)
{
    return file->handles->connected[slot];
}

bool handles_any_connected(const struct file *file)
{
    return file->handles->connections > 0;
}

int handles_count(const struct file *file)
{
    return file->handles->count;
}

int64_t handles_closed_ns(const struct file *file)
{
    return file->handles->closed_ns;
}
