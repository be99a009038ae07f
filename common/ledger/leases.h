/* Leases: how other nodes learn of an independent write that lies in a node's logs.
 *
 * A lease is an exclusive lock on the ledger, far past its pages, that stands for a range of the
 * target. A node's ranks and daemon share one open description, which owns them all. Ranks lock and
 * never unlock. The daemon unlocks all at once when nothing is pending, which ends an *epoch*.
 *
 * With its first lease of an epoch a node also locks its *sentinel*, one byte. Whoever finds no
 * other node's sentinel need test no range for LEASE_CALM_NS, because no leased write returns
 * within that long of its node's sentinel being locked.
 *
 * A rank that has logged a write over another node's lease may *bid* for that range, with a lock of
 * its own in a second space. The holder's daemon then *cedes* it: it voids what it has pending
 * there, unlocks it, and raises the epoch. Void bytes still count in the holder's idea of the size.
 * So that a truncation waits for them, it first leases a byte above all data.
 *
 * `fd` is a description of the ledger. A test never sees that description's own locks. */
#pragma once

#include "common/format/entry.h"

enum { LEASE_CALM_NS = 4 * 1000 * 1000 };
/* No byte at or past this is ever leased. */
#define LEASE_REACH (INT64_C(1) << 61)
/* Nor bid for. */
#define BID_REACH (INT64_C(1) << 60)

/* These return 0, or -1 with errno set: EAGAIN if another description is in the way. */
int lease_lock(int fd, struct range range);
int lease_lock_sentinel(int fd, uint32_t node);
int lease_lock_top(int fd, uint32_t node);
/* `fd` is the rank's own. */
int lease_bid(int fd, struct range range);
int lease_withdraw_bid(int fd);

/* These return 1 or 0, or -1 with errno set. */
/* Whether some of the range is leased. If so, `*start` is where one such lease begins. */
int lease_test(int fd, struct range range, int64_t *start);
int lease_test_sentinels(int fd, uint32_t first, uint32_t count);
/* Finds a whole bid that overlaps `within`. In doubt, false. */
bool lease_find_bid(int fd, struct range within, struct range *bid);

/* For a rank. Until lease_leave, the node's leases stay. False if the daemon is releasing them. */
bool lease_enter(struct board *board, struct slot *slot);
void lease_leave(struct slot *slot);
/* In between: asks that no batch begin until lease_leave. */
void lease_hold_drain(struct slot *slot);

/* The rest are for the daemon. */
bool lease_holds_drain(const struct board *board);
/* Whether a rank is between lease_enter and lease_leave. */
bool lease_is_in_use(const struct board *board);
/* With `releasing` set and no lease in use: unlocks the range. */
void lease_give_up(struct board *board, int fd, struct range range);
/* Ends the epoch, unless something is pending or about to be. */
void lease_release(struct board *board, int fd);
