/* When the daemon gives way to ranks that write. Pure code. */
#pragma once

#include "common/base/base.h"

/* Of one open file. All zero before the first look. */
struct burst_watch {
    int64_t seen_ms, bytes;
    uint64_t calls;
    int64_t busy_ms; /* when the watch began, or last found a burst */
    int64_t look_ms; /* when to look again */
};

/* Whether the ranks are in a burst. `bytes` and `calls` count all that they have logged. */
bool burst_look(struct burst_watch *watch, int64_t bytes, uint64_t calls, int64_t now);

/* Of the daemon. All zero at first. */
struct way {
    int64_t until_ms;
    int64_t repaid_ms; /* when drains will have made up for all the way that they have given */
};

/* A burst has been found. Returns until when drains give way. */
int64_t way_give(struct way *way, int64_t now);

/* Of a file on several nodes. While its collective calls follow each other closely, no rank on any
 * node is in a fence, and the calls themselves tell how far each node has drained. So the daemon
 * then asks for no doorbell, and mostly keeps off the ledger: each would take a rank's core. */
struct call_watch {
    uint64_t call;
    int64_t until_ms;
    bool calling;
};

/* `call` is the last that the node has logged. Returns when to look again, or NEVER. */
int64_t calls_look(struct call_watch *watch, uint64_t call, int64_t now);
