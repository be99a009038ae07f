#include "interpose/order/pending.h"

void pending_init(struct pending_map *map, uint32_t node, uint32_t nodes, struct domains domains)
{
    *map = (struct pending_map){.node = node, .nodes = nodes, .domains = domains, .empty = true};
}

struct node_calls pending_side(const struct pending_map *map, enum side side, uint64_t call)
{
    uint32_t edges[] = {0, map->node, map->node + 1, map->nodes};
    return (struct node_calls){edges[side], edges[side + 1], call};
}

static struct node_calls on_side(const struct pending_map *map, enum side side,
                                 struct node_calls calls)
{
    struct node_calls all = pending_side(map, side, 0);
    return (struct node_calls){MAX(calls.first, all.first), MIN(calls.end, all.end), calls.call};
}

static bool covers(struct node_calls outer, struct node_calls inner)
{
    return outer.first <= inner.first && outer.end >= inner.end && outer.call >= inner.call;
}

/* `part` lies on that side. */
static bool is_known(const struct pending_map *map, enum side side, struct node_calls part)
{
    bool known = part.first >= part.end || part.call <= map->drained[side];
    for (int i = 0; !known && i < PENDING_NOTES; i++)
        known = covers(map->notes[i], part);
    return known;
}

bool pending_is_drained(const struct pending_map *map, struct node_calls calls)
{
    bool known = true;
    for (enum side side = 0; side < SIDES; side++)
        known &= is_known(map, side, on_side(map, side, calls));
    return known;
}

void pending_add(struct pending_map *map, int set, struct run run, uint64_t call)
{
    span_set_add(&map->sets[set], run, call);
    map->empty = false;
}

void pending_mark(struct pending_map *map, struct node_calls drained)
{
    for (enum side side = 0; side < SIDES; side++) {
        struct node_calls part = on_side(map, side, drained);
        if (is_known(map, side, part))
            continue;
        if (covers(part, pending_side(map, side, 0)))
            map->drained[side] = part.call;
        else
            map->notes[map->advances % PENDING_NOTES] = part;
        map->advances++;
    }
}

/* Whether some of those nodes, this one if `own` and the others if `others`, may be behind. */
static bool are_behind(const struct pending_map *map, struct node_calls calls, bool own,
                       bool others, struct node_calls *needed)
{
    bool behind = false;
    for (enum side side = 0; side < SIDES; side++) {
        struct node_calls part = on_side(map, side, calls);
        if (!(side == SIDE_OWN ? own : others) || is_known(map, side, part))
            continue;
        behind = true;
        if (needed && needed[side].call)
            part = (struct node_calls){MIN(part.first, needed[side].first),
                                       MAX(part.end, needed[side].end),
                                       MAX(part.call, needed[side].call)};
        if (needed)
            needed[side] = part;
    }
    return behind;
}

/* For the nodes that may hold [start, end) of a span. Domains in a row have owners in a row, until
 * the nodes or the cycle end. */
static bool holders_are_behind(const struct pending_map *map, int set, int64_t start, int64_t end,
                               uint64_t call, enum pending_where where, struct node_calls *needed)
{
    if (set != PENDING_DOMAINS)
        return are_behind(map, pending_side(map, (enum side)set, call), where & IN_OWN_PLACE,
                          where & IN_OTHERS_PLACES, needed);
    int64_t cycle = domains_cycle(map->domains, map->nodes), first = start / map->domains.size;
    int64_t count = MIN((end - 1) / map->domains.size - first + 1, cycle);
    bool behind = false;
    for (int64_t i = 0, row = 0; i < count && row < map->nodes; i += row) {
        uint32_t owner = domains_owner(map->domains, map->nodes, first + i);
        row = MIN(MIN(count - i, cycle - (first + i) % cycle), (int64_t)(map->nodes - owner));
        behind |= are_behind(map, (struct node_calls){owner, owner + (uint32_t)row, call},
                             where & IN_OWN_DOMAINS, where & IN_OTHERS_DOMAINS, needed);
    }
    return behind;
}

void pending_prune(struct pending_map *map)
{
    map->empty = true;
    for (int set = 0; set < PENDING_SETS; set++) {
        struct span_set *spans = &map->sets[set];
        for (int i = spans->count - 1; i >= 0; i--) {
            const struct span *span = &spans->span[i];
            if (!holders_are_behind(map, set, span->run.start, run_end(&span->run), span->call,
                                    ANYWHERE, NULL))
                span_set_remove(spans, i);
        }
        map->empty &= spans->count == 0;
    }
}

void pending_mark_all(struct pending_map *map, uint64_t drained_call)
{
    pending_mark(map, (struct node_calls){0, map->nodes, drained_call});
    pending_prune(map);
}

bool pending_overlaps(const struct pending_map *map, const struct run *run,
                      enum pending_where where, struct node_calls needed[SIDES])
{
    bool found = false;
    for (int set = 0; !map->empty && set < PENDING_SETS; set++) {
        const struct span_set *spans = &map->sets[set];
        for (int i = 0; i < spans->count && (needed || !found); i++) {
            const struct span *span = &spans->span[i];
            if (runs_overlap(&span->run, run))
                found |= holders_are_behind(map, set, MAX(run->start, span->run.start),
                                            MIN(run_end(run), run_end(&span->run)), span->call,
                                            where, needed);
        }
    }
    return found;
}

int64_t pending_end(const struct pending_map *map)
{
    int64_t end = 0;
    for (int set = 0; set < PENDING_SETS; set++)
        for (int i = 0; set != SIDE_OWN && i < map->sets[set].count; i++)
            end = MAX(end, run_end(&map->sets[set].span[i].run));
    return end;
}
