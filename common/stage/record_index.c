/* A record of class c is at most 2^c bytes wide, and is hashed by the cell of that size in which it
 * begins. So it can reach only that cell and the next. Drained records are dropped when the table
 * is full. */
#include "common/stage/record_index.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CLASS = 10, FIRST_ROOM = 256 };

#define NO_RECORD UINT32_MAX

static int class_of(struct range bounds)
{
    uint64_t width = (uint64_t)MAX(bounds.end - bounds.start, 1 << SMALLEST_CLASS);
    return 64 - __builtin_clzll(width - 1);
}

static uint32_t *chain_of(const struct record_index *index, int class, int64_t cell)
{
    uint64_t hash = ((uint64_t)cell * 64 + (uint64_t) class) * UINT64_C(0x9e3779b97f4a7c15);
    return &index->chains[hash >> (64 - __builtin_ctz(index->room))];
}

static void insert(struct record_index *index, struct known_record record)
{
    int class = class_of(record.bounds);
    uint32_t *chain = chain_of(index, class, record.bounds.start >> class);
    record.next = *chain;
    *chain = index->count;
    index->records[index->count++] = record;
    index->classes |= UINT64_C(1) << class;
}

static bool is_pending(const struct known_record *record, const uint64_t *drained)
{
    return record->position >= drained[record->slot];
}

static bool rebuild(struct record_index *index, const uint64_t *drained)
{
    uint32_t pending = 0, room = FIRST_ROOM;
    for (uint32_t i = 0; i < index->count; i++)
        pending += is_pending(&index->records[i], drained);
    while (room < 2 * pending && room < RECORD_INDEX_MOST)
        room *= 2;
    if (pending > room - room / 8)
        return false;
    struct record_index fresh = {.records = malloc(room * sizeof *fresh.records),
                                 .chains = malloc(room * sizeof *fresh.chains),
                                 .found = malloc(room * sizeof(void *)),
                                 .room = room};
    if (!fresh.records || !fresh.chains || !fresh.found) {
        record_index_free(&fresh);
        return false;
    }
    memset(fresh.chains, 0xff, room * sizeof *fresh.chains);
    for (uint32_t i = 0; i < index->count; i++)
        if (is_pending(&index->records[i], drained))
            insert(&fresh, index->records[i]);
    struct record_index old = *index;
    *index = fresh;
    record_index_free(&old);
    return true;
}

bool record_index_add(struct record_index *index, struct known_record record,
                      const uint64_t *drained)
{
    if (index->count == index->room && !rebuild(index, drained))
        return false;
    insert(index, record);
    return true;
}

static void search_cell(struct record_index *index, int class, int64_t cell, struct range range,
                        const uint64_t *drained)
{
    for (uint32_t at = *chain_of(index, class, cell); at != NO_RECORD;) {
        const struct known_record *record = &index->records[at];
        if (record->bounds.start >> class == cell && class_of(record->bounds) == class &&
            record->bounds.start < range.end && record->bounds.end > range.start &&
            is_pending(record, drained))
            index->found[index->found_count++] = record;
        at = record->next;
    }
}

static int by_order(const void *left, const void *right)
{
    const struct known_record *const *a = left, *const *b = right;
    return ((*a)->order > (*b)->order) - ((*a)->order < (*b)->order);
}

void record_index_search(struct record_index *index, struct range range, const uint64_t *drained)
{
    index->found_count = 0;
    for (uint64_t classes = index->classes; classes; classes &= classes - 1) {
        int class = __builtin_ctzll(classes);
        for (int64_t cell = MAX((range.start >> class) - 1, 0); cell <= (range.end - 1) >> class;
             cell++)
            search_cell(index, class, cell, range, drained);
    }
    if (index->found_count > 1)
        qsort(index->found, index->found_count, sizeof(void *), by_order);
}

void record_index_free(struct record_index *index)
{
    free(index->records);
    free(index->chains);
    free(index->found);
    *index = (struct record_index){0};
}
