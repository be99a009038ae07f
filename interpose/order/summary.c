#include "interpose/order/summary.h"

static void put_spans(struct write_summary *summary, struct span_set set)
{
    span_set_coarsen(&set, SUMMARY_SPANS);
    for (int i = 0; i < SUMMARY_SPANS; i++)
        summary->spans[i] = i < set.count ? set.span[i].run : (struct run){0};
}

static void take_spans(struct span_set *set, const struct write_summary *summary)
{
    for (int i = 0; i < SUMMARY_SPANS && summary->spans[i].length; i++)
        span_set_add(set, summary->spans[i], 0);
}

static struct range widen(struct range a, struct range b)
{
    if (a.end == 0 || b.end == 0)
        return a.end == 0 ? b : a;
    return (struct range){MIN(a.start, b.start), MAX(a.end, b.end)};
}

static void add_write(struct write_summary *sum, const struct write_summary *part)
{
    sum->bytes += part->bytes;
    sum->pieces += part->pieces;
    sum->conflicts |= part->conflicts;
    sum->bounds = widen(sum->bounds, part->bounds);
}

/* All but the spans. */
static void add_row(struct write_summary *sum, const struct write_summary *row)
{
    if (row->bounds.end > sum->bounds.end)
        sum->last_node = row->last_node;
    add_write(sum, row);
    sum->leased = widen(sum->leased, row->leased);
    sum->drained_call = MIN(sum->drained_call, row->drained_call);
    sum->stopped = MAX(sum->stopped, row->stopped);
    sum->owes_peak |= row->owes_peak;
}

struct write_summary summary_of_rank(const struct pending_map *map,
                                     const struct footprint *footprint)
{
    struct write_summary summary = {.bytes = footprint->bytes, .pieces = footprint->pieces};
    if (footprint->bytes > 0)
        summary.bounds = footprint->bounds;
    put_spans(&summary, footprint->spans);
    for (int i = 0; i < footprint->spans.count; i++) {
        const struct run *run = &footprint->spans.span[i].run;
        if (pending_overlaps(map, run, NOT_IN_OWN_PLACE, NULL))
            summary.conflicts |= CONFLICT_IN_PLACE;
        if (pending_overlaps(map, run, IN_PLACES, NULL))
            summary.conflicts |= CONFLICT_EXCHANGED;
    }
    return summary;
}

struct write_summary summary_of_node(const struct pending_map *map, const struct peak *peak,
                                     uint64_t drained_call)
{
    drained_call = MAX(drained_call, map->drained[SIDE_OWN]);
    return (struct write_summary){.drained_call = drained_call,
                                  .last_node = map->node,
                                  .owes_peak = peak->holder.first == map->node &&
                                               peak->holder.call > drained_call};
}

void summary_add_ranks(struct write_summary *node, const struct write_summary *ranks, int count)
{
    struct span_set set = {0};
    for (const struct write_summary *rank = ranks; rank < ranks + count; rank++) {
        add_write(node, rank);
        take_spans(&set, rank);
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

struct write_summary summary_join(const struct write_summary *lower,
                                  const struct write_summary *upper)
{
    struct write_summary both = *lower;
    struct span_set set = {0};
    add_row(&both, upper);
    take_spans(&set, lower);
    take_spans(&set, upper);
    put_spans(&both, set);
    return both;
}

struct write_total summary_total(const struct write_summary *rows, uint32_t count,
                                 uint64_t last_call)
{
    struct write_summary all = SUMMARY_OF_NONE;
    for (uint32_t i = 0; i < count; i++)
        add_row(&all, &rows[i]);
    return (struct write_total){.bytes = all.bytes,
                                .pieces = all.pieces,
                                .start = all.bounds.start,
                                .end = all.bounds.end,
                                .last_node = all.last_node,
                                .conflicts = all.conflicts,
                                .stopped = all.stopped,
                                .owes_peak = all.owes_peak,
                                .all_drained = all.drained_call >= last_call &&
                                               !(all.conflicts & CONFLICT_UNMAPPED),
                                .near_leases = ranges_overlap(all.leased, all.bounds)};
}

void summary_mark(struct pending_map *map, struct peak *peak,
                  const struct write_summary sides[SIDES], const struct write_total *total)
{
    for (enum side side = 0; side < SIDES; side++)
        pending_mark(map, pending_side(map, side, sides[side].drained_call));
    pending_prune(map);
    if (!total->owes_peak)
        *peak = (struct peak){0};
}

void summary_enter(struct pending_map *map, struct peak *peak,
                   const struct write_summary sides[SIDES], const struct write_total *total,
                   bool exchanged, uint64_t call)
{
    for (int side = 0; side < SIDES; side++)
        for (int i = 0; i < SUMMARY_SPANS && sides[side].spans[i].length; i++)
            pending_add(map, exchanged ? PENDING_DOMAINS : side, sides[side].spans[i], call);
    if (total->end <= peak->end)
        return;
    uint32_t node = exchanged ? pending_owner(map, total->end - 1) : total->last_node;
    *peak = (struct peak){total->end, {node, node + 1, call}};
}
