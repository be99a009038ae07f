/* File domains: the stretches of a file that each belong to one node, for the exchange of small
 * pieces. Pure code. */
#pragma once

#include "common/base/base.h"

enum { DOMAIN_DEFAULT_SIZE = 4 * 1024 * 1024, DOMAIN_LARGEST = 1 << 30 };

struct domains {
    int64_t size;
    /* If over 1, a domain is one stripe, and stripe s lies on storage target s mod `stripes`. */
    int64_t stripes;
};

/* What the hints and the file system say, each from 1 to DOMAIN_LARGEST. */
struct striping {
    int64_t unit, factor;
    int64_t wanted_size;
    bool locked_by_target; /* clients that write to one storage target contend for its locks */
};

struct domains domains_choose(struct striping striping);

/* After how many domains the owners repeat. */
int64_t domains_cycle(struct domains domains, uint32_t nodes);
/* The owner of domain number `index`. */
uint32_t domains_owner(struct domains domains, uint32_t nodes, int64_t index);
