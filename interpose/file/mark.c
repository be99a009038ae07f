/* To tell in constant memory whether the file was wholly rewritten, each extent adds the hash of
 * its end to a sum and subtracts that of its start. If the extents tile the file, all but the two
 * outermost terms cancel. A file written with overlaps keeps its mark. */
#include "interpose/file/mark.h"

#include "common/base/say.h"
#include "common/ledger/claim.h"

static uint64_t weight(int64_t offset)
{
    return checksum(&offset, sizeof offset, 0);
}

void mark_count(struct mark *mark, const struct parcel *parcel)
{
    if (!mark->set)
        return;
    for (const struct run *run = parcel->runs; run < parcel->runs + parcel->count; run++)
        for (int64_t i = 0; i < run->count; i++)
            mark->tiling += weight(run->start + i * run->stride + run->length) -
                            weight(run->start + i * run->stride);
}

void mark_total(struct mark *mark, struct team *team)
{
    /* In halves, which MPI can add without overflow. */
    int64_t halves[] = {(int64_t)(mark->tiling >> 32), (int64_t)(mark->tiling & UINT32_MAX),
                        mark->spoiled};
    team_reduce(team, halves, COUNT_OF(halves), MPI_SUM);
    mark->spoiled = halves[2] > 0;
    mark->tiling = ((uint64_t)halves[0] << 32) + (uint64_t)halves[1];
}

void mark_review(const struct mark *mark, const struct pfs_file *file, int64_t size)
{
    bool rewritten = size > 0 && mark->tiling == weight(size) - weight(0);
    if (!mark->spoiled && (rewritten || !mark->set))
        mark_remove(file);
    else if (mark->set)
        say(SAY_WARN,
            "%s stays marked incomplete. To accept it as it is: spillway recover --force %s",
            file->path, file->path);
}

void mark_remove(const struct pfs_file *file)
{
    struct claim claim;
    struct error error;
    int result = claim_await(&file->ledger, file->open_id, CLAIM_HEADER, &claim, &error);
    if (result > 0) {
        claim.ledger.header.flags &= ~(uint32_t)(LEDGER_MARKED | LEDGER_ABORTED);
        result = ledger_write_header(&claim.ledger, &error);
        /* There is no daemon to do it at the close. One that stays says that the file is complete.
         */
        if (result == 0 && claim.ledger.header.nodes == 0)
            (void)claim_unlink_all(&claim, &error);
        (void)claim_release(&claim, &(struct error){0});
    }
    if (result < 0)
        say(SAY_WARN, "%s stays marked incomplete: %s", file->path, error.text);
}
