/* Changing a ledger's header or names, safely among racing callers.
 *
 * Everything here acts only if the ledger is still that of `open_id` (0: one whose header is
 * unreadable), and fails with EAGAIN while another caller is at it. */
#pragma once

#include "common/ledger/ledger.h"

struct claim {
    struct ledger ledger; /* its header is fresh; or zero, if it is unreadable */
    struct ledger_location location;
    struct ledger_location file; /* the claim file; with an empty name if there is none */
    bool locked;
    bool borrowed; /* by claim_borrow, of `lender`, and not yet done with */
    int lender;
};

enum claim_kind {
    CLAIM_NAMES,
    CLAIM_HEADER,  /* goes on with no claim file in a directory that cannot be written */
    CLAIM_BY_LOCK, /* fails with ENOLCK where it would need a claim file */
};

/* Returns 1 with the claim, 0 if that ledger is no longer there, or -1. Given a `successor`, it
 * makes that ledger as the claim file, for the caller to rename. */
int claim_take(const struct ledger_location *location, uint64_t open_id, enum claim_kind kind,
               struct ledger_draft *successor, struct claim *claim, struct error *error);
/* The same, trying for some seconds while another caller is at it. */
int claim_await(const struct ledger_location *location, uint64_t open_id, enum claim_kind kind,
                struct claim *claim, struct error *error);
/* Takes it in fewer calls, by its inode name and through `fd`, which has it open or is -1. The lock
 * outlives the caller in any process that shares the description. Returns whether it was had. */
bool claim_borrow(const struct ledger_location *location, uint64_t open_id, enum claim_kind kind,
                  int fd, struct claim *claim);
/* Ends a claim that was had. Fails if its file is left. */
int claim_release(struct claim *claim, struct error *error);

/* Removes that name if it leads to the claimed ledger. */
int claim_unlink(const struct claim *claim, int directory, const char *name, struct error *error);
/* The same for each name that its header tells of, and the one that it was claimed by. First
 * it runs the ledger's plan, or drops it with a warning. */
int claim_unlink_all(struct claim *claim, struct error *error);

/* Succeeds too if that ledger is already gone. Returns 1, with `error`, if its claim is left.
 * Fails with PLAN_STUCK rather than drop a plan. */
int ledger_remove(const struct ledger_location *location, uint64_t open_id, struct error *error);
/* The same, trying claim_borrow first. */
int ledger_remove_through(const struct ledger_location *location, uint64_t open_id, int fd,
                          struct error *error);
/* Whether that ledger still has this name or its inode name, or a claim on either. */
bool ledger_is_left(const struct ledger_location *location, const struct ledger_header *header);
/* Sets and clears flags of the header. Returns 1, or 0 if that ledger is gone, or -1. */
int ledger_change_flags(const struct ledger_location *location, uint64_t open_id, uint32_t set,
                        uint32_t clear, struct error *error);
/* If the ledger is gone, clears the claim that a caller of ledger_remove may have left. */
int ledger_drop_claim(const struct ledger_location *location, uint64_t open_id,
                      struct error *error);
