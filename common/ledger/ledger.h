/* The ledger: a hidden file beside the target that says which nodes still owe it data.
 *
 * Page 0 is the header, page 1 the bell, and page 2 + N belongs to node N. Each node writes only
 * its own page. All reads go past the client's cache, and all writes are synchronous. */
#pragma once

#include "common/base/checksum.h"
#include "common/base/error.h"

#define LEDGER_SUFFIX ".spillway"
enum { LEDGER_VERSION = 1, LEDGER_PAGE = 4096, LEDGER_MAX_NODES = 1 << 17 };

/* A daemon writes to a target only within this long of having found the ledger its own. */
enum { LEDGER_LEASE_MS = 1000 };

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

/* Where a target's ledger is or would be. */
struct ledger_site {
    int directory; /* may be O_PATH */
    char name[256];
};

/* ".NAME.spillway". A long NAME is cut and followed by its hash. */
void ledger_name(const char *target_name, char name[256]);
/* Resolves links in `target`, which need not exist, and opens its directory. The caller closes
 * `site->directory`. `resolved` may be NULL. */
int ledger_locate(const char *target, struct ledger_site *site, char resolved[PATH_MAX],
                  struct error *error);

const char *node_state_name(enum node_state state);

/* Pure checks of what was read. Both make every text NUL-terminated. A bad header fails with
 * ENODATA if blank, EPROTONOSUPPORT for another version, else EBADMSG. A bad page becomes blank. */
int ledger_check_header(struct ledger_header *header, struct error *error);
void ledger_check_page(struct ledger_page *page, uint64_t open_id);

struct ledger {
    int fd;
    bool writable;
    bool direct; /* opened with O_DIRECT */
    uint32_t file_owner;
    struct ledger_header header;
};

/* Opens the ledger and reads its header. ENOENT if there is none; ENOTSUP if something else has
 * its name; or as ledger_check_header. */
int ledger_open(const struct ledger_site *site, struct ledger *ledger, struct error *error);
void ledger_close(struct ledger *ledger);

int ledger_reread_header(struct ledger *ledger, struct error *error);
int ledger_write_header(struct ledger *ledger, struct error *error);
int ledger_read_pages(struct ledger *ledger, uint32_t first, uint32_t count,
                      struct ledger_page *pages, struct error *error);
int ledger_write_page(struct ledger *ledger, uint32_t node, struct ledger_page *page,
                      struct error *error);
int ledger_read_bell(struct ledger *ledger, uint64_t *value, struct error *error);
int ledger_ring(struct ledger *ledger, uint64_t value, struct error *error);

/* Makes a ledger, with `first` as node 0's page unless it is NULL. EEXIST if there is one. */
int ledger_create(const struct ledger_site *site, struct ledger_header *header,
                  struct ledger_page *first, mode_t mode, struct error *error);

/* These two act only if the ledger is still that of `old_id` (0: one whose header is unreadable),
 * however many callers race. They fail with EAGAIN while another caller is at it. */

/* Succeeds too if that ledger is already gone. Returns 1, with `error`, if its claim is left. */
int ledger_remove(const struct ledger_site *site, uint64_t old_id, struct error *error);
/* Stamps the old ledger superseded, and puts a new one in its place in one step. EAGAIN too if the
 * old one is gone. */
int ledger_replace(const struct ledger_site *site, uint64_t old_id, struct ledger_header *header,
                   struct ledger_page *first, mode_t mode, struct error *error);

/* If the ledger is gone, clears the claim that a caller of ledger_remove may have left. */
int ledger_drop_claim(const struct ledger_site *site, uint64_t old_id, struct error *error);
