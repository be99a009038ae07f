#include "interpose/order/summary.h"

static void put_spans(struct write_summary *summary, struct span_set set)
{
    span_set_coarsen(&set, SUMMARY_SPANS);
    for (int i = 0; i < SUMMARY_SPANS; i++)
        summary->spans[i] = i < set.count ? set.span[i].run : (struct run){0};
}

struct write_summary summary_of_rank(const struct pending_map *map, uint32_t node,
                                     const struct footprint *footprint)
{
    struct write_summary summary = {.bytes = footprint->bytes, .pieces = footprint->pieces};
    put_spans(&summary, footprint->spans);
    for (int i = 0; i < footprint->spans.count; i++) {
        const struct run *run = &footprint->spans.span[i].run;
        if (pending_overlaps(map, run, node, NULL))
            summary.conflicts |= CONFLICT_IN_PLACE;
        if (pending_overlaps(map, run, PENDING_DOMAINS, NULL))
            summary.conflicts |= CONFLICT_EXCHANGED;
    }
    return summary;
}

void summary_add_ranks(struct write_summary *node, const struct write_summary *ranks, int count)
{
    struct span_set set = {0};
    for (const struct write_summary *rank = ranks; rank < ranks + count; rank++) {
        node->bytes += rank->bytes;
        node->pieces += rank->pieces;
        node->conflicts |= rank->conflicts;
        for (int i = 0; i < SUMMARY_SPANS && rank->spans[i].length; i++)
            span_set_add(&set, rank->spans[i], 0);
    }
    /* Where the spans are exact, they show which of the ranks' pieces adjoin. */
    int64_t bytes = 0, pieces = 0;
    for (int i = 0; i < set.count; i++) {
        bytes += run_bytes(&set.span[i].run);
        pieces += set.span[i].run.count;
    }
    if (bytes <= node->bytes)
        node->pieces = MIN(node->pieces, pieces);
    put_spans(node, set);
}

static bool is_near_leases(const struct write_summary *nodes, uint32_t count)
{
    struct range leased = {INT64_MAX, 0};
    for (const struct write_summary *node = nodes; node < nodes + count; node++)
        if (node->leased.end > 0)
            leased = (struct range){MIN(leased.start, node->leased.start),
                                    MAX(leased.end, node->leased.end)};
    for (const struct write_summary *node = nodes; leased.end > 0 && node < nodes + count; node++)
        for (const struct run *span = node->spans; span < node->spans + SUMMARY_SPANS; span++)
            if (span->length && ranges_overlap(leased, (struct range){span->start, run_end(span)}))
                return true;
    return false;
}

struct write_total summary_total(const struct write_summary *nodes, uint32_t count,
                                 uint64_t last_call)
{
    struct write_total total = {.all_drained = true, .near_leases = is_near_leases(nodes, count)};
    for (const struct write_summary *node = nodes; node < nodes + count; node++) {
        total.bytes += node->bytes;
        total.pieces += node->pieces;
        total.conflicts |= node->conflicts;
        total.stopped = MAX(total.stopped, node->stopped);
        total.all_drained &=
            node->drained_call >= last_call && !(node->conflicts & CONFLICT_UNMAPPED);
    }
    return total;
}

void summary_enter(struct pending_map *map, const struct write_summary *nodes, bool exchanged,
                   uint64_t call)
{
    for (uint32_t node = 0; node < map->nodes; node++)
        for (int i = 0; i < SUMMARY_SPANS && nodes[node].spans[i].length; i++)
            pending_add(map, exchanged ? PENDING_DOMAINS : node, nodes[node].spans[i], call);
}
