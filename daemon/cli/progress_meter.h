/* Shows a wait on stderr: a bar on a terminal; otherwise a line after 10 s, and one a minute. */
#pragma once

#include "common/base/text.h"

struct progress_meter {
    bool terminal, drawn;
    int64_t started_ms, due_ms;
    int64_t pending, moved; /* `moved` sums the falls of `pending` */
    int64_t sampled_ms, sampled_moved;
    double rate; /* bytes a second, smoothed */
};

void progress_begin(struct progress_meter *progress);
/* `what` names the thing waited for, and is printable. */
void progress_show(struct progress_meter *progress, int64_t pending_bytes, const char *what);
/* Wipes the bar. Call it before any other output. */
void progress_end(struct progress_meter *progress);

/* "[######----]  60%" */
struct short_text progress_bar(int64_t done, int64_t left);
