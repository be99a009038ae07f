/* The ledger: a hidden file beside the target that says which nodes still owe it data.
 *
 * Each node writes only its own page. All reads go past the client's cache, and all writes are
 * synchronous. */
#pragma once

#include "common/format/ledger.h"
#include "common/ledger/location.h"

/* A daemon writes to a target only within this long of having found the ledger its own. */
enum { LEDGER_LEASE_MS = 1000 };

struct ledger {
    int fd;
    bool writable;
    bool frozen;   /* its file system is read-only here, as a snapshot is */
    bool direct;   /* opened with O_DIRECT */
    bool borrowed; /* `fd` is another's to close */
    struct file_facts file;
    struct ledger_header header;
};

/* Opens the ledger and reads its header. ENOENT if there is none; ENOTSUP if something else has
 * its name; or as ledger_check_header. */
int ledger_open(const struct ledger_location *location, struct ledger *ledger, struct error *error);
/* The same without the header. */
int ledger_open_file(const struct ledger_location *location, struct ledger *ledger,
                     struct error *error);
/* In place of ledger_open, uses `fd`, which may be -1, if the name leads to the ledger that it has
 * open for writing. Returns whether it does. The locks of that description do not show through it.
 */
bool ledger_borrow(const struct ledger_location *location, int fd, struct ledger *ledger);
/* Makes an empty one. EEXIST if the name is taken. */
int ledger_create_file(const struct ledger_location *location, mode_t mode, struct ledger *ledger,
                       struct error *error);
void ledger_close(struct ledger *ledger);

/* A block is the first `size` bytes of a page. What lies past the end reads as zeros. */
int ledger_read_blocks(struct ledger *ledger, uint32_t first, uint32_t count, void *blocks,
                       size_t size, struct error *error);
int ledger_write_block(struct ledger *ledger, uint32_t index, const void *block, size_t size,
                       struct error *error);

int ledger_reread_header(struct ledger *ledger, struct error *error);
int ledger_write_header(struct ledger *ledger, struct error *error);
int ledger_read_page(struct ledger *ledger, uint32_t node, struct ledger_page *page,
                     struct error *error);
/* Shows `visit` the pages of `count` nodes from `first` on, going round after the last node.
 * Returns 1 as soon as `visit` is true, 0 if it never is, or -1. */
typedef bool ledger_visitor(void *context, uint32_t node, const struct ledger_page *page);
int ledger_find_page(struct ledger *ledger, uint32_t first, uint32_t count, ledger_visitor *visit,
                     void *context, struct error *error);
static inline int ledger_each_page(struct ledger *ledger, ledger_visitor *visit, void *context,
                                   struct error *error)
{
    return ledger_find_page(ledger, 0, ledger->header.nodes, visit, context, error);
}
/* Into an array with room for all nodes. */
int ledger_read_all_pages(struct ledger *ledger, struct ledger_page *pages, struct error *error);
int ledger_write_page(struct ledger *ledger, uint32_t node, struct ledger_page *page,
                      struct error *error);
int ledger_read_bell(struct ledger *ledger, uint64_t *value, struct error *error);
int ledger_read_bell_page(struct ledger *ledger, struct ledger_bell *bell, struct error *error);
int ledger_ring(struct ledger *ledger, uint64_t value, struct error *error);
/* Makes a roll call, and leaves the bell as it is. */
int ledger_ask(struct ledger *ledger, uint64_t question, struct error *error);

struct ledger_draft {
    struct ledger_header header; /* LEDGER_LOCKS asks for the lock, and stays if it was had */
    struct ledger_page first;    /* node 0's page, unless it is NODE_BLANK */
    mode_t mode;                 /* the target's: whoever may write that may ring the bell */
    uint32_t group;
    int lock; /* the result: with LEDGER_LOCKS, a descriptor for the caller to close; else -1 */
};

/* Makes a ledger under that one name. EEXIST if the name is taken. */
int ledger_create(const struct ledger_location *location, struct ledger_draft *draft,
                  struct error *error);
