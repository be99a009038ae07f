#include "interpose/order/domains.h"

/* Else whole rows of stripes where they fit in the size wanted, else whole stripes. */
struct domains domains_choose(struct striping striping)
{
    if (striping.locked_by_target && striping.factor > 1)
        return (struct domains){striping.unit, striping.factor};
    int64_t row = striping.unit * striping.factor;
    int64_t step = row <= striping.wanted_size ? row : striping.unit;
    return (struct domains){MAX(striping.wanted_size / step, 1) * step, 1};
}

/* As in ROMIO's Lustre driver, either a node writes to one storage target, or a target is written
 * by one node. ROMIO gets the second by using only as many nodes as divide the stripes. Dealing the
 * targets to all nodes gives none of them more to do, and uses every spool. */
int64_t domains_cycle(struct domains domains, uint32_t nodes)
{
    return MAX(nodes / domains.stripes, 1) * domains.stripes;
}

uint32_t domains_owner(struct domains domains, uint32_t nodes, int64_t index)
{
    return (uint32_t)(index % domains_cycle(domains, nodes) % nodes);
}
