/* The locks that keep a sieve from undoing another rank's write into its holes.
 *
 *   a range    exclusive for a sieve, shared for an exact write; held only within a call, and
 *              given up only once the bytes are on the server
 *   the ban    shared, and held between calls, by each rank that writes with no range lock. A sieve
 *              that finds it writes exact extents instead, and so never waits for it
 *
 * They lie on the ledger. On the target they would deadlock with MPI's locks and the program's.
 * Each handle has a description of its own, which no daemon gets, so they go when its rank dies. */
#pragma once

#include "common/format/entry.h"
#include "interpose/file/waiting.h"

struct sieve_locks {
    const struct waiting *waiting;
    int fd;        /* of the ledger, or -1 */
    bool needed;   /* some rank may sieve */
    bool in_range; /* it holds a range */
    bool bans;
};

/* Does nothing if it is open. Fails where the file has one node, or locks may not cross nodes.
 * `ledger` is -1, or a descriptor of a ledger with several nodes, which spares the look for it. */
bool sieve_locks_open(struct sieve_locks *locks, const struct pfs_file *file, int ledger);
void sieve_locks_close(struct sieve_locks *locks);

/* Waits for the ranks that are writing there. */
int sieve_locks_take(struct sieve_locks *locks, struct range range, bool exclusive,
                     struct error *error);
int sieve_locks_release(struct sieve_locks *locks, struct error *error);

/* Call before any write. Unless a range is held or nobody sieves, it takes the ban, and waits for
 * the sieves that are under way. */
int sieve_locks_cover(struct sieve_locks *locks, struct error *error);
/* All that it covered must be on the server. */
void sieve_locks_lift_ban(struct sieve_locks *locks);
/* Whether another handle may have the ban. Ask with the range held. */
bool sieve_locks_see_ban(const struct sieve_locks *locks);
