/* Whether an independent write on several nodes is worth a lease, and how far that should run
 * ahead. Pure code. */
#pragma once

#include "interpose/types/stream.h"

/* A rank's writes that each began where the last one ended. */
struct write_run {
    struct range range;
    int64_t calls_worth; /* the bytes that a link moves in the time of its calls, if direct */
    int64_t last_write;  /* the bytes of its latest write */
    int64_t last_length; /* of the latest earlier run that was long enough to stage, or 0 */
};

struct lease_plan {
    bool pays;
    int64_t ahead; /* bytes to lease past the end of the write */
};

/* Enters the write in `run`. `tests` says that a direct write must first test for leases. */
struct lease_plan lease_rule(struct write_run *run, const struct footprint *footprint,
                             int64_t lease_size, bool tests);
/* How long a write may bid for another node's lease, or 0 if it should wait for the drain. */
int64_t lease_rule_bid_ms(const struct footprint *footprint, int64_t lease_size,
                          int64_t timeout_ms);
/* The most locks that one of so many nodes may hold. A server's cost for each grows with them. */
uint32_t lease_rule_most(uint32_t nodes);
