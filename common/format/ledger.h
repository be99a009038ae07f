/* The ledger as it is stored: a header, the bell, a page for each node, and perhaps one for the
 * shared file pointer. Pure code.
 *
 * The header and a node's page each end in an annex, a block with a stamp of its own. The first
 * release does not read it, and blanks it when it writes that page. */
#pragma once

#include "common/base/error.h"
#include "common/format/stamp.h"

#define LEDGER_SUFFIX ".spillway"
#define LEDGER_INODE_SUFFIX LEDGER_SUFFIX "-inode"
enum {
    LEDGER_VERSION = 1,
    LEDGER_ANNEX_VERSION = 1,
    LEDGER_LEASE_VERSION = 1, /* of a roll call and a lease note */
    LEDGER_POSITION_VERSION = 1,
    LEDGER_PAGE = 4096,
    LEDGER_MAX_NODES = 1 << 17
};
enum { LEDGER_HEADER_PAGE, LEDGER_BELL_PAGE, LEDGER_FIRST_NODE_PAGE };
/* Locks from this offset on order the ranks' sieves (interpose/file/sieve_locks.h). */
#define LEDGER_SIEVE_LOCKS_AT (INT64_C(1) << 62)

#define LEDGER_HEADER_MAGIC MAGIC('S', 'P', 'W', 'L')
#define LEDGER_BELL_MAGIC MAGIC('S', 'P', 'W', 'B')
#define LEDGER_PAGE_MAGIC MAGIC('S', 'P', 'W', 'N')
#define LEDGER_HEADER_ANNEX_MAGIC MAGIC('S', 'P', 'W', 'H')
#define LEDGER_PAGE_ANNEX_MAGIC MAGIC('S', 'P', 'W', 'A')
#define LEDGER_ROLL_CALL_MAGIC MAGIC('S', 'P', 'W', 'Q')
#define LEDGER_LEASE_NOTE_MAGIC MAGIC('S', 'P', 'W', 'Z')
#define LEDGER_POSITION_MAGIC MAGIC('S', 'P', 'W', 'F')

enum ledger_flag {
    LEDGER_SUPERSEDED = 1 << 0, /* a later open gave up on it: its logs must not be drained */
    LEDGER_MARKED = 1 << 1,     /* the file lacks data of an earlier open */
    LEDGER_SHARED = 1 << 2,     /* another open writes to the file too */
    LEDGER_ABORTED = 1 << 3,    /* the last writer never closed the file */
    LEDGER_LOCKS = 1 << 4,      /* its maker locked node 0's page, where locks cross nodes */
    LEDGER_NAMELESS = 1 << 5,   /* it has given up the name that is made from `name` */
    LEDGER_DELETED = 1 << 6,    /* the job has unlinked the file */
    LEDGER_DEFERS = 1 << 7,     /* it may have a plan, which all of its daemons know how to run */
};

/* Inode numbers are used again, and the time of birth tells their bearers apart. */
struct file_id {
    uint64_t inode;
    int64_t birth_ns; /* 0 if the file system does not say */
};

static inline bool file_id_agrees(struct file_id a, struct file_id b)
{
    return a.inode == b.inode && (!a.birth_ns || !b.birth_ns || a.birth_ns == b.birth_ns);
}

struct header_annex {
    struct stamp stamp;
    int64_t birth_ns;    /* the target's */
    struct file_id self; /* the ledger's own, which a copy does not share; 0 with no annex */
    /* If the job has moved the target to another directory: the relative paths from the first
     * directory to that one, and back. */
    char away[1024], home[1024];
};

struct ledger_header {
    struct stamp stamp;
    uint64_t open_id;
    uint64_t inode;
    int64_t created_ns; /* wall clock */
    uint32_t owner;
    uint32_t nodes;
    uint32_t flags;
    uint32_t reserved;
    char job[JOB_SIZE];
    char name[256]; /* the target's, which a shortened ledger name does not tell */
    char note[256]; /* why it is marked */
    struct header_annex annex;
};

/* Asks the nodes that hold leases how far their pending bytes reach. Nothing drains for it. */
struct roll_call {
    struct stamp stamp;
    uint64_t question; /* any new value asks; 0 does not */
};

struct ledger_bell {
    struct stamp stamp;
    uint64_t value;
    struct roll_call roll_call;
};

enum node_state {
    NODE_BLANK,    /* has not reported, or its page is unreadable: unfinished */
    NODE_OPEN,     /* ranks have the file open */
    NODE_DRAINING, /* closed, or the job is dead */
    NODE_DONE,
    NODE_FAILED, /* the logs are safe; `recover` tries again */
    NODE_HELD,   /* the logs are safe; the file may have newer data */
    NODE_LOST,   /* logs were damaged or discarded */
    NODE_STATE_END
};

enum node_flag {
    NODE_LOCKS = 1 << 0,     /* the page is locked for as long as a rank or the daemon lives */
    NODE_CAUGHT_UP = 1 << 1, /* the file was open, and nothing was pending */
    NODE_ABORTED = 1 << 2,   /* a rank ended without closing the file */
    NODE_UNWRITTEN = 1 << 3, /* never stored: the page is all zeros, as opposed to damaged */
    NODE_POINTED = 1 << 4,   /* the target may have a pointer, to be cleared with the ledger */
};

struct page_annex {
    struct stamp stamp;
    uint32_t flags;
    uint32_t reserved;
};

/* Its times are on the wall clock. */
struct lease_note {
    struct stamp stamp;
    uint64_t heard;       /* the last roll call's question */
    int64_t pending_end;  /* one past the last pending byte, as seen after that; or 0 */
    int64_t witnessed_ns; /* when the node was last known to hold its leases; 0 if it has none */
    int64_t wrote_ns;     /* when a rank last wrote directly or under a lease, or 0 */
};

struct ledger_page {
    struct stamp stamp;
    uint64_t open_id;
    uint64_t beat;         /* differs in every write of the page */
    uint64_t rounds;       /* how often the node has drained all for the bell */
    uint64_t answered;     /* the bell's value when the last of those rounds began */
    uint64_t drained_call; /* collective writes up to this one are durable */
    int64_t pending_bytes;
    int64_t mtime_ns;   /* the target's, after this node's last write */
    int64_t writing_ns; /* wall clock of a write that `mtime_ns` may not cover, or 0 */
    uint32_t state;
    int32_t code; /* errno value */
    char host[HOST_SIZE];
    char text[320];
    struct page_annex annex;
    struct lease_note note;
};

/* After the last node's page. Only the ranks of the ledger's own open use it. */
struct ledger_position {
    struct stamp stamp;
    int64_t position;
};

/* Of the nodes from `first` up to `end`, the collective writes up to number `call`. */
struct node_calls {
    uint32_t first, end;
    uint64_t call;
};

/* ".NAME.spillway". A long NAME is cut and followed by its hash. */
void ledger_name(const char *target_name, char name[256]);
/* ".INODE.spillway-inode", its second name. */
void ledger_inode_name(uint64_t inode, char name[256]);
/* Whether a directory's entry has the form of the first of those. */
bool ledger_is_plain_name(const char *name);

static inline struct file_id ledger_target_id(const struct ledger_header *header)
{
    return (struct file_id){header->inode, header->annex.birth_ns};
}

const char *node_state_name(enum node_state state);
/* Whether the node may yet write to the target, unasked. */
bool node_is_at_work(const struct ledger_page *page);
/* Whether the page of such a node says that the target has all that its ranks wrote. */
bool node_owes_nothing(const struct ledger_page *page);

void ledger_seal_header(struct ledger_header *header);
void ledger_seal_page(struct ledger_page *page);
void ledger_seal_position(struct ledger_position *pointer);
/* Returns `first` if it was never written, and -1 if it is damaged. */
int64_t ledger_position_of(const struct ledger_position *pointer, int64_t first,
                           struct error *error);

/* Pure checks of what was read. Both make every text NUL-terminated. A bad header fails with
 * ENODATA if blank, EPROTONOSUPPORT for another version, else EBADMSG. A bad page becomes blank. */
int ledger_check_header(struct ledger_header *header, struct error *error);
void ledger_check_page(struct ledger_page *page, uint64_t open_id);
