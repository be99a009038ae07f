/* To tell in constant memory whether the file was wholly rewritten, each extent adds the hash of
 * its end to a sum and subtracts that of its start. If the extents tile the file, all but the two
 * outermost terms cancel. A file written with overlaps keeps its mark. */
#include "interpose/file/mark.h"

#include "common/ledger/claim.h"
#include "interpose/file/fence.h"

static uint64_t weight(int64_t offset)
{
    return checksum(&offset, sizeof offset, 0);
}

void mark_count(struct handle *handle, const struct parcel *parcel)
{
    for (const struct run *run = parcel->runs; run < parcel->runs + parcel->count; run++)
        for (int64_t i = 0; i < run->count; i++)
            handle->tiling += weight(run->start + i * run->stride + run->length) -
                              weight(run->start + i * run->stride);
}

void mark_review(struct handle *handle)
{
    /* In halves, which MPI can add without overflow. */
    int64_t halves[] = {(int64_t)(handle->tiling >> 32), (int64_t)(handle->tiling & UINT32_MAX)};
    team_reduce(&handle->team, halves, 2, MPI_SUM);
    uint64_t sum = ((uint64_t)halves[0] << 32) + (uint64_t)halves[1];
    MPI_Offset size = 0;
    if (handle->team.rank != 0 || fence_free_size(handle, &size) != MPI_SUCCESS)
        return;
    if (size > 0 && sum == weight(size) - weight(0))
        mark_clear(handle);
    else
        say(SAY_WARN,
            "%s stays marked incomplete. To accept it as it is: spillway recover --force %s",
            handle->path, handle->path);
}

void mark_clear(struct handle *handle)
{
    handle->marked = false;
    if (handle->team.rank != 0)
        return;
    struct ledger ledger;
    struct error error;
    int result = ledger_open(&handle->location, &ledger, &error);
    if (result == 0 && ledger.header.open_id == handle->open_id) {
        ledger.header.flags &= ~(uint32_t)LEDGER_MARKED;
        result = ledger_write_header(&ledger, &error);
    }
    ledger_close(&ledger);
    /* With no daemon to do it at the close. */
    if (result == 0 && ledger.header.nodes == 0)
        result = ledger_remove(&handle->location, handle->open_id, &error);
    if (result < 0)
        say(SAY_WARN, "%s stays marked incomplete: %s", handle->path, error.text);
}
