/* Whether a file is complete, from what its ledger says. Pure code. */
#pragma once

#include "common/format/plan.h"

enum verdict_state { VERDICT_COMPLETE, VERDICT_PENDING, VERDICT_FAILED, VERDICT_ABORTED };

/* What one look at a file and its ledger found. Its texts may hold any bytes. */
struct ledger_view {
    struct error error;          /* of ledger_open if there is no header; else of the pages */
    struct ledger_header header; /* if `has_header` */
    bool has_header;
    bool replaced; /* the name leads to another inode than the header's, for a reason unknown */
    bool is_copy;  /* the ledger came with a copy of the file */
    struct ledger_page *pages;
    bool *dead;                   /* for each of those nodes, whether it is proved to be; or NULL */
    uint32_t page_count;          /* fewer than the header's nodes only after an error */
    struct operation *operations; /* of its plan */
    uint32_t operation_count;
    bool by_marker; /* the ledger is that of the plan which concerns the name, not the file's own */
};

struct verdict {
    enum verdict_state state;
    bool only_plan_is_left;
    int64_t pending_bytes;
    char why[1024]; /* may be empty */
};

static inline bool view_says_dead(const struct ledger_view *view, uint32_t node)
{
    return view->dead && view->dead[node];
}

struct verdict verdict_of(const struct ledger_view *view);
const char *verdict_name(enum verdict_state state);
int verdict_exit_status(enum verdict_state state);
