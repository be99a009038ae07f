/* The ledger as it is stored: a header, the bell, and a page for each node. Pure code. */
#pragma once

#include "common/base/error.h"
#include "common/format/stamp.h"

#define LEDGER_SUFFIX ".spillway"
enum { LEDGER_VERSION = 1, LEDGER_PAGE = 4096, LEDGER_MAX_NODES = 1 << 17 };
enum { LEDGER_HEADER_PAGE, LEDGER_BELL_PAGE, LEDGER_FIRST_NODE_PAGE };

#define LEDGER_HEADER_MAGIC MAGIC('S', 'P', 'W', 'L')
#define LEDGER_BELL_MAGIC MAGIC('S', 'P', 'W', 'B')
#define LEDGER_PAGE_MAGIC MAGIC('S', 'P', 'W', 'N')

enum ledger_flag {
    LEDGER_SUPERSEDED = 1 << 0, /* a later open gave up on it: its logs must not be drained */
    LEDGER_MARKED = 1 << 1,     /* the file lacks data of an earlier open */
    LEDGER_SHARED = 1 << 2,     /* another open writes to the file too */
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
};

struct ledger_bell {
    struct stamp stamp;
    uint64_t value;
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
};

/* ".NAME.spillway". A long NAME is cut and followed by its hash. */
void ledger_name(const char *target_name, char name[256]);

const char *node_state_name(enum node_state state);

/* Pure checks of what was read. Both make every text NUL-terminated. A bad header fails with
 * ENODATA if blank, EPROTONOSUPPORT for another version, else EBADMSG. A bad page becomes blank. */
int ledger_check_header(struct ledger_header *header, struct error *error);
void ledger_check_page(struct ledger_page *page, uint64_t open_id);
