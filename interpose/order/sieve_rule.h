/* How an independent write goes to the file when the ranks of several nodes have fine views, and
 * what the ranks make of their views. Pure code. */
#pragma once

#include "interpose/types/stream.h"

enum {
    SIEVE_WINDOW = 1024 * 1024,
    /* Longer pieces go as fast one at a time. */
    SIEVE_LONGEST_PIECE = 64 * 1024,
    /* After so many in a row, the locks of brief writes have cost more than a ban is likely to. */
    SIEVE_MOST_BRIEF_WRITES = 8,
};

enum sieve_way {
    WAY_SIEVE,  /* read, change and write back, under an exclusive lock */
    WAY_LOCKED, /* exact extents, under a shared lock */
    WAY_BANNED, /* exact extents with no lock, for which nobody may sieve any longer */
};

/* Whether to read and write all of `span` costs less than a request for each piece. */
bool sieve_rule_pays(int64_t bytes, int64_t pieces, int64_t span);
/* `*brief` counts this rank's latest writes that were too brief to be worth a lock. */
enum sieve_way sieve_rule_way(const struct footprint *footprint, bool ascends, int *brief);

/* The stretch of the file over which the view's pattern lies once. Empty if it has no bytes. */
struct range sieve_rule_stretch(const struct layout *view, int64_t displacement);

/* Of all ranks' stretches that are not empty. */
struct stretches {
    int64_t first_start, last_start, end, sum_of_lengths;
};

/* Whether the ranks' pieces lie between one another's, if all write from the same place in their
 * views. Each rank's sieve would then move the others' bytes too. */
bool sieve_rule_interleaved(const struct stretches *all);
