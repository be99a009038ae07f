/* Short summaries of which bytes are written. A summary may claim too many bytes, never too few.
 * Pure code. */
#pragma once

#include "common/base/run.h"

enum { SPAN_SET_SIZE = 8 };

struct span {
    struct run run; /* run_fits_file holds */
    uint64_t call;  /* the latest collective write that it stands for */
};

struct span_set {
    int count;
    struct span span[SPAN_SET_SIZE + 1]; /* one to spare, for span_set_add */
};

/* Adds a run. Where it continues a span's pattern the set stays exact and does not grow. */
void span_set_add(struct span_set *set, struct run run, uint64_t call);
/* Joins spans, taking in as few other bytes as it can, until at most `limit` are left. */
void span_set_coarsen(struct span_set *set, int limit);
void span_set_remove(struct span_set *set, int index);

/* Exact, unless that would take thousands of steps: then true. */
bool runs_overlap(const struct run *a, const struct run *b);
