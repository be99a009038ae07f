#include "common/format/entry.h"

#include "common/format/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define IDENTITY_MAGIC MAGIC('S', 'P', 'W', 'E')
#define PROGRESS_MAGIC MAGIC('S', 'P', 'W', 'G')

_Static_assert(sizeof(struct identity) <= ENTRY_PROGRESS_AT &&
                   sizeof(struct progress) + ENTRY_MAX_SLOTS * sizeof(uint64_t) <=
                       ENTRY_PROGRESS_ROOM,
               "each part of an entry fits its room");

struct short_text entry_name(uint64_t id)
{
    struct short_text name;
    text_format(name.text, sizeof name.text, "%016" PRIx64, id);
    return name;
}

void identity_seal(struct identity *identity)
{
    stamp_seal(&identity->stamp, sizeof *identity, IDENTITY_MAGIC, ENTRY_VERSION);
}

int identity_check(const struct identity *identity, struct error *error)
{
    enum stamp_verdict verdict =
        stamp_check(&identity->stamp, sizeof *identity, IDENTITY_MAGIC, ENTRY_VERSION);
    if (verdict == STAMP_BLANK)
        return error_set(error, ENODATA, "the entry is blank");
    if (verdict == STAMP_UNKNOWN_VERSION)
        return error_set(error, EPROTONOSUPPORT, "the entry has the unknown version %u",
                         identity->stamp.version);
    if (verdict != STAMP_VALID || !identity->id || !identity->open_id ||
        identity->nodes > LEDGER_MAX_NODES || identity->node >= identity->nodes ||
        identity->timeout_ms <= 0 || identity->timeout_ms > INT64_MAX / 4000000 ||
        identity->domain_size <= 0 || identity->path[0] != '/' ||
        identity->path[sizeof identity->path - 1] || identity->job[sizeof identity->job - 1] ||
        identity->boot_id[sizeof identity->boot_id - 1])
        return error_set(error, EBADMSG, "the entry is damaged");
    return 0;
}

void progress_seal(struct progress *progress)
{
    stamp_seal(&progress->stamp, progress_size(progress->slots), PROGRESS_MAGIC, ENTRY_VERSION);
}

enum stamp_verdict progress_check(const struct progress *progress)
{
    if (progress->slots > ENTRY_MAX_SLOTS || progress->lost_count > ENTRY_MAX_LOST)
        return STAMP_DAMAGED;
    enum stamp_verdict verdict = stamp_check(&progress->stamp, progress_size(progress->slots),
                                             PROGRESS_MAGIC, ENTRY_VERSION);
    bool sensible = progress->drained_bytes >= 0;
    for (uint32_t i = 0; i < progress->lost_count; i++)
        sensible &=
            progress->lost[i].start >= 0 && progress->lost[i].start <= progress->lost[i].end;
    return verdict == STAMP_VALID && !sensible ? STAMP_DAMAGED : verdict;
}

/* Negative if they overlap. Offsets are not negative, so this cannot overflow. */
static int64_t distance(struct range a, struct range b)
{
    return MAX(a.start, b.start) - MIN(a.end, b.end);
}

void progress_add_lost(struct progress *progress, struct range range)
{
    struct range *lost = progress->lost;
    progress->flags |= PROGRESS_LOST;
    while (progress->lost_count > 0) {
        uint32_t nearest = 0;
        for (uint32_t i = 1; i < progress->lost_count; i++)
            if (distance(lost[i], range) < distance(lost[nearest], range))
                nearest = i;
        if (distance(lost[nearest], range) > 0 && progress->lost_count < ENTRY_MAX_LOST)
            break;
        range = (struct range){MIN(range.start, lost[nearest].start),
                               MAX(range.end, lost[nearest].end)};
        progress->lost_count--;
        memmove(&lost[nearest], &lost[nearest + 1],
                (progress->lost_count - nearest) * sizeof *lost);
    }
    uint32_t at = progress->lost_count++;
    for (; at > 0 && lost[at - 1].start > range.start; at--)
        lost[at] = lost[at - 1];
    lost[at] = range;
}

struct board *board_map(int fd, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_size < (off_t)ENTRY_SIZE) {
        error_set(error, EBADMSG, "the entry is cut short");
        return NULL;
    }
    void *board =
        mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, ENTRY_BOARD_AT);
    if (board == MAP_FAILED) {
        error_system(error, "cannot map the entry");
        return NULL;
    }
    /* The mapping keeps a rank's lock alive, and a child must not. */
    madvise(board, sizeof(struct board), MADV_DONTFORK);
    madvise(board, sizeof(struct board), MADV_RANDOM); /* most slots are never used */
    return board;
}

void board_unmap(struct board *board)
{
    if (board)
        munmap(board, sizeof *board);
}

uint32_t board_seal(const struct board *board)
{
    uint64_t sum = board->slots;
    for (uint32_t i = 0; i < board_slots(board); i++) {
        uint64_t tail = board->slot[i].tail;
        sum = checksum(&tail, sizeof tail, sum);
    }
    return (uint32_t)sum | 1;
}

bool board_overlaps(const struct board *board, struct range range)
{
    if (range.start >= range.end)
        return false;
    for (uint32_t i = 0, slots = board_slots(board); i < slots; i++) {
        const struct slot *slot = &board->slot[i];
        if (slot->tail != slot->drained && slot->high > range.start && slot->low < range.end)
            return true;
    }
    return false;
}

int64_t board_pending_end(const struct board *board)
{
    int64_t end = 0;
    for (uint32_t i = 0, slots = board_slots(board); i < slots; i++) {
        const struct slot *slot = &board->slot[i];
        int64_t high = slot->tail != slot->drained ? slot->high : 0;
        end = MAX(end, high);
    }
    return end;
}

struct range board_leased(const struct board *board)
{
    struct range leased = {INT64_MAX - MAX(board->leases.depth, 0), board->leases.high};
    return board_overlaps(board, leased) ? leased : (struct range){0, 0};
}

void board_note_change(struct board *board, enum change_edge edge)
{
    board->touched_ns = clock_ns(CLOCK_REALTIME);
    board->touches += ((uint64_t)(int64_t)edge << TOUCHES_UNDER_WAY_SHIFT) + 1;
}

void board_explain(struct board *board, uint64_t touches, int64_t mtime_ns)
{
    atomic_raise(&board->mtime_ns, mtime_ns);
    if (touches >> TOUCHES_UNDER_WAY_SHIFT == 0)
        board->explained = touches;
}

int64_t board_unexplained_ns(const struct board *board)
{
    int64_t touched_ns = board->touches == board->explained ? 0 : board->touched_ns;
    int64_t draining_ns = board->draining_ns;
    return MAX(touched_ns, draining_ns);
}
