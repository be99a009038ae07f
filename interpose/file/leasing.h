/* A rank's use of leases (common/ledger/leases.h): taking them for its own writes, and finding
 * those that an access would meet. */
#pragma once

#include "common/base/filesystem.h"
#include "common/stage/link.h"
#include "interpose/mpi/team.h"
#include "interpose/order/lease_rule.h"

struct leasing {
    struct link *link; /* NULL unless every node uses leases */
    uint32_t node, nodes;
    int probe; /* a description of this rank's own, which sees the node's leases too; or -1 */
    struct write_run run;
    struct range held;      /* the latest that it took, */
    uint32_t epoch;         /* and in which epoch */
    int64_t about_until_ns; /* other nodes are taken to have leases until then, with no new test */
    bool outbid;            /* a bid of its own has come to nothing, so it makes no more */
};

/* Decides for all ranks whether the open uses leases. Collective, once the daemons have their
 * locks. */
void leasing_start(struct leasing *leasing, struct team *team, struct link *link,
                   const struct filesystem *filesystem);
/* Closes the rank's own descriptor of the ledger. */
void leasing_close(struct leasing *leasing);

/* Whether this rank already has a lease on all of the range. */
bool leasing_holds(const struct leasing *leasing, struct range range);
/* Leases what is left of the stream. False if another node is in the way, or it cannot be had for
 * any other reason. If true, log the write and then call leasing_end. */
bool leasing_begin(struct leasing *leasing, const struct stream *stream,
                   const struct footprint *footprint, int64_t ahead);
/* The same for a bid, which leases nothing yet. */
bool leasing_begin_bid(struct leasing *leasing, const struct footprint *footprint);
/* In between. Returns 0, or -1 with errno set: EAGAIN if another node is in the way. */
int leasing_take(struct leasing *leasing, struct range range);
void leasing_end(struct leasing *leasing);
/* Opens `probe` if need be, and returns it. */
int leasing_probe(struct leasing *leasing);

/* Whether another node may hold any lease at all. */
bool leasing_is_about(struct leasing *leasing);
/* The ranks have agreed whether any node may have bytes pending under a lease. `before` is
 * leasing_sightings from before they met. */
uint8_t leasing_sightings(const struct leasing *leasing);
void leasing_note_sighting(struct leasing *leasing, uint8_t before, bool about);
/* Whether other nodes have leased some of the footprint. In doubt, true. */
bool leasing_meets_others(struct leasing *leasing, const struct footprint *footprint);

/* In doubt, each is true. */
struct lease_finding {
    bool own;    /* this node may have some of the bytes pending under a lease */
    bool others; /* another node has leased some */
};

struct lease_finding leasing_find(struct leasing *leasing, const struct footprint *footprint);
