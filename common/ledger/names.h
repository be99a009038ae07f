/* Giving a ledger its names, and taking them away. Each fails with EAGAIN as in claim.h. */
#pragma once

#include "common/ledger/find.h"

struct ledger_making {
    struct ledger_draft draft;
    bool by_inode; /* it should get the second name too, which every daemon of the open must know */

    char name[256];   /* the result: the name by which to open it, in the target's directory */
    bool old_is_live; /* of ledger_replace: a node of the old ledger may still be writing */
};

/* EEXIST if one of its names is taken. Where hard links are refused, it gets one name. */
int ledger_make(const struct ledger_target *target, struct ledger_making *making,
                struct error *error);
/* Stamps the old ledger superseded, and puts a new one in its place, so that the target is never
 * without one. EAGAIN too if the old one is gone. */
int ledger_replace(const struct ledger_target *target, const struct ledger_found *old,
                   struct ledger_making *making, struct error *error);
/* ledger_remove, and also by the target's names if the header cannot tell them. */
int ledger_forget(const struct ledger_target *target, const struct ledger_found *found,
                  struct error *error);
/* For a file that may have been deleted. Its ledger stays while any node has logs. */
void ledger_drop_if_useless(const struct ledger_found *found);
/* For a name that another file has just got: a copied ledger speaks of whatever has its name. */
void ledger_drop_copy(const struct ledger_target *target);
/* Frees the target's two names of ledgers that are other files' and can do without them. Returns
 * how many it freed, or -1. */
int ledger_make_room(const struct ledger_target *target, struct error *error);
