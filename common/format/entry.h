/* An entry: all that a node knows of one open of a file, in one file of the spool.
 *
 *   identity    written once
 *   progress    how far each log is durable on the target; two alternating copies and a mirror
 *   cessions    ranges that other nodes have taken over (cession.h)
 *   board       mapped by the daemon and the ranks: the order counter and each log's tail
 *
 * The board outlives the daemon, but after a loss of power only a sealed one can be trusted. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/format/stamp.h"

#include <stdatomic.h>

enum {
    ENTRY_VERSION = 1,
    ENTRY_MAX_SLOTS = 1024, /* handles that have one file open on one node */
    ENTRY_MAX_LOST = 64,
};

enum entry_flag {
    ENTRY_ONCLOSE = 1 << 0,
    ENTRY_KEEP = 1 << 1,
    /* Bits 16 and 17 are DRAIN_FLAGS. */
};

struct identity {
    struct stamp stamp;
    uint64_t id, open_id;
    uint64_t device, inode;
    int64_t created_ns;
    int64_t timeout_ms;
    int64_t domain_size;
    uint32_t node, nodes;
    uint32_t flags;
    uint32_t reserved;
    char boot_id[40];
    char job[JOB_SIZE];
    char path[PATH_MAX];
};

struct range {
    int64_t start, end;
};

enum progress_flag {
    PROGRESS_LOST = 1 << 0, /* logs were damaged: see `lost` */
    PROGRESS_CUT = 1 << 1,  /* the tails were lost, so later writes may be missing */
};

struct progress {
    struct stamp stamp;
    uint64_t serial;
    int64_t drained_bytes;
    uint32_t flags;
    uint32_t lost_count;
    struct range lost[ENTRY_MAX_LOST];
    uint64_t slots;
    uint64_t position[]; /* `slots` of them */
};

static inline size_t progress_size(uint64_t slots)
{
    return sizeof(struct progress) + slots * sizeof(uint64_t);
}

enum slot_state { SLOT_UNUSED, SLOT_OPEN, SLOT_CLOSED, SLOT_ABORTED };

enum slot_leasing {
    LEASING_NOT,
    LEASING_LOGS, /* its rank relies on the node's leases, and has yet to publish */
    LEASING_BIDS, /* it has published a write that has no lease yet */
};

/* `logged_call` of a slot from when the daemon gives it out until a rank has mapped it. */
#define SLOT_UNTAKEN UINT64_MAX

/* How the ranks of one open take turns to wait on the ledger: see interpose/file/turn.h. */
struct ledger_turn {
    _Atomic int64_t beat_ms;    /* when the rank that waits was last seen to, or 0 if none does */
    _Atomic int64_t drained[2]; /* the call that all lower nodes, and all higher, have drained */
    _Atomic int64_t settled_ns; /* every node has drained what it had then */
    _Atomic uint32_t failures;
    _Atomic uint32_t rang; /* that rank has had to ring the bell */
};

/* One log. While it is SLOT_OPEN, its rank holds a lock on byte number `slot` of the entry. */
struct slot {
    /* Written by the rank. */
    _Alignas(64) _Atomic uint64_t tail;
    _Atomic int64_t staged_bytes;
    _Atomic int64_t low, high;    /* bound what is not drained, if tail != drained */
    _Atomic uint64_t hold;        /* 0, or background drains should stay below this order */
    _Atomic uint64_t logged_call; /* collective writes up to this one are in the log */

    /* Written by the daemon. */
    _Atomic uint64_t drained;
    _Atomic uint32_t state;
    _Atomic uint32_t closed; /* by the rank: it is done with the file, and has told no daemon */
    /* The barrier of the handles that were opened together with this one. */
    _Alignas(64) _Atomic uint64_t arrivals;
    _Atomic uint32_t leasing;    /* enum slot_leasing */
    int32_t pid, target;         /* the rank, and its descriptor of the target; both only hints */
    union {                      /* shared like `arrivals` */
        struct ledger_turn turn; /* on several nodes */
        _Atomic int64_t pointer; /* on one: see interpose/file/shared_pointer.h */
    };
};

/* The node's leases: see common/ledger/leases.h. All zero if it has never had one. */
struct lease_state {
    _Atomic uint32_t epoch;        /* rises before any is released */
    _Atomic uint32_t count;        /* of locks that may be held, the sentinel aside */
    _Atomic uint8_t releasing;     /* the daemon is about to unlock some */
    _Atomic uint8_t daemon_shares; /* the running daemon has their description */
    _Atomic uint8_t barred;        /* no more are to be taken */
    _Atomic uint8_t unsettled;     /* not 0: the mount may be caching what others have leased */
    _Atomic uint32_t settlings;    /* how often that has ended */
    _Atomic int64_t since_ns;      /* when the sentinel was locked, or 0 */
    _Atomic int64_t calm_until_ns; /* no other node's leased write returns before this */
    _Atomic int64_t depth, high; /* what was logged under them: INT64_MAX less its start; its end */
    _Atomic int64_t written_ns;  /* wall clock of the last leased write */
};

struct board {
    _Alignas(64) _Atomic uint64_t order;
    struct lease_state leases;
    _Alignas(64) _Atomic uint32_t slots; /* how many have ever been used */
    _Atomic uint32_t asleep;             /* the daemon wants the doorbell */
    _Atomic uint32_t stopped;            /* enum stop_reason: writes should go to the target */
    _Atomic uint32_t unmapped;     /* it has had writes staged that other nodes know nothing of */
    _Atomic uint32_t warned;       /* a rank has said that it cannot stage */
    _Atomic uint32_t active;       /* the ledger exists */
    _Atomic uint32_t sealed;       /* board_seal, once every log has ended and is durable; else 0 */
    _Atomic uint32_t delivered;    /* all is on the target, and the entry is gone */
    _Atomic int64_t size;          /* the target is known to be at least this long */
    _Atomic uint64_t drained_call; /* collective writes up to this one are durable */
    _Atomic int64_t spoke_ms;      /* when a rank last told of a long wait */
    _Atomic int32_t direct_flush;  /* 0, DIRECT_FLUSH_OWED, or the errno value of its failure */
    _Atomic uint32_t deleted;      /* the job has unlinked the target, and so removes the ledger */
    /* The target's mtime is `mtime_ns`, unless `touches` has moved past `explained`, or a batch is
     * being written. The times of those writes are on the wall clock. */
    _Alignas(64) _Atomic int64_t mtime_ns;
    _Atomic int64_t touched_ns, draining_ns;
    _Atomic uint64_t touches, explained;
    _Atomic int64_t dropping_ms;  /* since when a rank is dropping the mount's old pages, or 0 */
    _Atomic int64_t witnessed_ns; /* wall clock when the leases were last known to be held, or 0 */
    _Atomic uint32_t cessions;    /* how many of the table's may concern what is pending */
    _Atomic uint32_t batches;     /* rises between reading one's limit and its start */
    struct slot slot[ENTRY_MAX_SLOTS];
};

/* An early close has left it to the daemon to flush what ranks changed in the target themselves. */
enum { DIRECT_FLUSH_OWED = -1 };

enum stop_reason { STOP_NONE, STOP_FENCES, STOP_SHARED, STOP_DISABLED };

/* Offsets in the file. The board is aligned for pages of up to 64 KiB. */
enum {
    ENTRY_PROGRESS_AT = 8192,
    ENTRY_PROGRESS_ROOM = 12288,
    ENTRY_PROGRESS_COPIES = 3,
    ENTRY_BOARD_AT = 65536,
    ENTRY_SIZE = ENTRY_BOARD_AT + sizeof(struct board),
};

static inline int64_t entry_progress_at(uint64_t copy)
{
    return ENTRY_PROGRESS_AT + (int64_t)copy * ENTRY_PROGRESS_ROOM;
}

struct short_text entry_name(uint64_t id);

void identity_seal(struct identity *identity);
/* Fails with ENODATA if blank, EPROTONOSUPPORT for another version, else EBADMSG. */
int identity_check(const struct identity *identity, struct error *error);
void progress_seal(struct progress *progress);
/* `progress` has ENTRY_PROGRESS_ROOM bytes. */
enum stamp_verdict progress_check(const struct progress *progress);
/* Adds to `lost`, merging ranges where they touch or when there are too many. */
void progress_add_lost(struct progress *progress, struct range range);

/* NULL on failure. A child of fork does not inherit the mapping. */
struct board *board_map(int fd, struct error *error);
void board_unmap(struct board *board);

static inline uint32_t board_slots(const struct board *board)
{
    return MIN(board->slots, (uint32_t)ENTRY_MAX_SLOTS);
}

/* A sum of the tails, never 0. */
uint32_t board_seal(const struct board *board);

/* Whether `range` may have bytes that are not drained. */
bool board_overlaps(const struct board *board, struct range range);
/* One past the last byte that is not drained, or 0. Read this before asking the target's size. */
int64_t board_pending_end(const struct board *board);

/* Bounds what may be pending under a lease; empty if nothing is. */
struct range board_leased(const struct board *board);

static inline bool ranges_overlap(struct range a, struct range b)
{
    return MAX(a.start, b.start) < MIN(a.end, b.end);
}

/* The top bits of `touches` count the changes that have begun and not ended. */
enum { TOUCHES_UNDER_WAY_SHIFT = 48 };
enum change_edge { CHANGE_ENDS = -1, CHANGE_GOES_ON, CHANGE_BEGINS };

/* A rank calls this before and after it changes the target, and now and then in between. */
void board_note_change(struct board *board, enum change_edge edge);
/* Records an mtime that was read after `touches` was. It does not cover a change that was under
 * way then, whose rank may be killed before it can say more. */
void board_explain(struct board *board, uint64_t touches, int64_t mtime_ns);
/* When a change that `mtime_ns` may not cover took place, or 0. */
int64_t board_unexplained_ns(const struct board *board);

static inline void atomic_raise(_Atomic int64_t *value, int64_t least)
{
    for (int64_t seen = *value; seen < least;)
        if (atomic_compare_exchange_weak(value, &seen, least))
            break;
}
