#include "common/format/cession.h"

#include "common/base/sys.h"

#include <stdlib.h>
#include <string.h>

#define CESSION_MAGIC MAGIC('S', 'P', 'W', 'Y')

_Static_assert(ENTRY_CESSIONS_AT + ENTRY_MAX_CESSIONS * sizeof(struct cession) <= ENTRY_BOARD_AT,
               "the table fits its room");

int cession_write(int fd, uint32_t index, struct range range, uint64_t order)
{
    struct cession cession = {.range = range, .order = order};
    stamp_seal(&cession.stamp, sizeof cession, CESSION_MAGIC, CESSION_VERSION);
    return sys_write_at(fd, &cession, sizeof cession,
                        ENTRY_CESSIONS_AT + index * (int64_t)sizeof cession);
}

static int compare_orders(const void *a, const void *b)
{
    const struct cession *first = a, *second = b;
    return (first->order > second->order) - (first->order < second->order);
}

int cessions_read(int fd, uint32_t most, struct cessions *cessions)
{
    struct cession *all = cessions->all;
    most = MIN(most, (uint32_t)ENTRY_MAX_CESSIONS);
    memset(all, 0, most * sizeof *all);
    cessions->count = cessions->unreadable = 0;
    if (sys_read_at(fd, all, most * sizeof *all, ENTRY_CESSIONS_AT) < 0)
        return -1;
    for (const struct cession *one = all; one < all + most; one++) {
        enum stamp_verdict verdict =
            stamp_check(&one->stamp, sizeof *one, CESSION_MAGIC, CESSION_VERSION);
        if (verdict == STAMP_VALID && one->range.start >= 0 && one->range.start < one->range.end)
            all[cessions->count++] = *one;
        else
            cessions->unreadable |= verdict != STAMP_BLANK;
    }
    qsort(all, cessions->count, sizeof *all, compare_orders);
    return 0;
}
