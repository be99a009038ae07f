/* What a node says in its page of a file's ledger, and when it visits the ledger. Pure code. */
#pragma once

#include "common/format/ledger.h"
#include "daemon/file/health.h"
#include "daemon/file/state.h"
#include "daemon/file/tickets.h"

/* A round is a pass made because somebody has rung the ledger's bell. */
struct bell {
    uint64_t heard, answering, answered; /* values of the bell */
    uint64_t ticket;                     /* of the round under way, or 0 */
    uint64_t rounds;
};

/* What is remembered from one visit to the next. */
struct report_history {
    struct bell bell;
    struct ledger_page page; /* as last written */
    int64_t written_ms, visited_ms;
    int64_t retry_ms;  /* no visit comes before this */
    bool must_write;   /* even if the page says nothing new */
    bool pending;      /* as last seen, */
    int64_t since_ms;  /* and since when */
    uint64_t question; /* of the last roll call */
    uint64_t served;   /* the last ticket that was served before the node's leases began */
};

/* Of a file that is open, draining or discarding. */
struct report_facts {
    int64_t now_ms, wall_ns;
    uint32_t nodes;
    int64_t timeout_ms;
    enum file_state state;
    enum health_state health;
    bool pending;
    bool steady;     /* that has been so for long enough to be told: see report_debt_due */
    bool aborted;    /* a rank has ended without closing it */
    bool lost;       /* logs were damaged */
    bool writing;    /* to the target: about to, or just now */
    bool busy;       /* a worker has a task of the file */
    bool awaited;    /* a request waits on it */
    bool has_ledger; /* the ranks have made it */
    bool foreign;    /* the last visit found that it is not this open's */
    bool calling;    /* see struct call_watch */
    int64_t pending_bytes;
    uint64_t logged_call, drained_call;
    int64_t mtime_ns, unexplained_ns;            /* as on the board */
    bool leased;                                 /* it is open, and the node holds leases */
    uint64_t served;                             /* the last ticket for a drain */
    int64_t pending_end, witnessed_ns, wrote_ns; /* see struct lease_note */
};

enum report_action {
    REPORT_WAIT,
    REPORT_LISTEN, /* read the bell */
    REPORT_WRITE,  /* write the page first */
    REPORT_FINISH, /* write the last page */
};

/* When the page should tell that the node has caught up, or no longer has; or NEVER. Until then a
 * node that dies is taken at its last word. */
int64_t report_debt_due(struct report_history *history, bool pending, uint32_t nodes, int64_t now);
/* All but the host and the error. */
void report_compose(const struct report_history *history, const struct report_facts *facts,
                    struct ledger_page *page);
/* `page` is the one just composed. With REPORT_WAIT, *due is when to ask again, or NEVER. */
enum report_action report_decide(const struct report_history *history,
                                 const struct report_facts *facts, const struct ledger_page *page,
                                 int64_t *due);
/* Whether other nodes that have read `page` would take a write at this time for this node's. */
bool report_announces(const struct ledger_page *page, int64_t timeout_ms, int64_t wall_ns);

/* Whether the next visit should release the node's leases. `page` is the one just composed. */
bool report_may_release(struct report_history *history, const struct report_facts *facts,
                        const struct ledger_page *page);

/* The roll call was read. Only a node with leases answers. */
void report_hear_question(struct report_history *history, uint64_t question, bool leased);
/* The bell was read. Takes a ticket if a round should begin. */
void report_hear_bell(struct report_history *history, uint64_t value, bool pending,
                      struct tickets *drains);
/* Counts the round under way, if its ticket is served or refused. */
void report_end_round(struct report_history *history, const struct tickets *drains);
