#include "interpose/order/pending.h"

#include <stdlib.h>

static uint32_t index_of(const struct pending_map *map, uint32_t node)
{
    return node == PENDING_DOMAINS ? map->nodes : node;
}

bool pending_init(struct pending_map *map, uint32_t nodes, struct domains domains)
{
    *map = (struct pending_map){.nodes = nodes,
                                .domains = domains,
                                .sets = calloc(nodes + 1, sizeof *map->sets),
                                .drained = calloc(nodes, sizeof *map->drained),
                                .empty = true};
    return map->sets && map->drained;
}

void pending_free(struct pending_map *map)
{
    free(map->sets);
    free(map->drained);
    *map = (struct pending_map){.empty = true, 0};
}

void pending_add(struct pending_map *map, uint32_t node, struct run run, uint64_t call)
{
    span_set_add(&map->sets[index_of(map, node)], run, call);
    map->empty = false;
}

void pending_mark(struct pending_map *map, uint32_t node, uint64_t drained_call)
{
    map->advances += drained_call > map->drained[node];
    map->drained[node] = MAX(map->drained[node], drained_call);
}

/* Whether an owner of some domain within [start, end), but `except`, has yet to drain the call. */
static bool owners_are_behind(const struct pending_map *map, int64_t start, int64_t end,
                              uint64_t call, uint32_t except, uint64_t *calls)
{
    int64_t first = start / map->domains.size;
    int64_t count =
        MIN((end - 1) / map->domains.size - first + 1, domains_cycle(map->domains, map->nodes));
    bool behind = false;
    for (int64_t i = 0; i < count && (calls || !behind); i++) {
        uint32_t node = domains_owner(map->domains, map->nodes, first + i);
        if (node == except || map->drained[node] >= call)
            continue;
        behind = true;
        if (calls)
            calls[node] = MAX(calls[node], call);
    }
    return behind;
}

void pending_prune(struct pending_map *map)
{
    map->empty = true;
    for (uint32_t node = 0; node <= map->nodes; node++) {
        struct span_set *set = &map->sets[node];
        for (int i = set->count - 1; i >= 0; i--) {
            const struct span *span = &set->span[i];
            if (node < map->nodes ? span->call <= map->drained[node]
                                  : !owners_are_behind(map, span->run.start, run_end(&span->run),
                                                       span->call, PENDING_NOBODY, NULL))
                span_set_remove(set, i);
        }
        map->empty &= set->count == 0;
    }
}

void pending_mark_all(struct pending_map *map, uint64_t drained_call)
{
    for (uint32_t node = 0; node < map->nodes; node++)
        pending_mark(map, node, drained_call);
    pending_prune(map);
}

static bool overlaps(const struct pending_map *map, const struct run *run, uint32_t except,
                     uint32_t except_owner, uint64_t *calls)
{
    bool found = false;
    for (uint32_t node = 0; !map->empty && node <= map->nodes && (calls || !found); node++) {
        const struct span_set *set = &map->sets[node];
        for (int i = 0; node != index_of(map, except) && i < set->count; i++) {
            const struct span *span = &set->span[i];
            if (!runs_overlap(&span->run, run))
                continue;
            if (node == map->nodes) {
                found |= owners_are_behind(map, MAX(run->start, span->run.start),
                                           MIN(run_end(run), run_end(&span->run)), span->call,
                                           except_owner, calls);
            } else if (map->drained[node] < span->call) {
                found = true;
                if (calls)
                    calls[node] = MAX(calls[node], span->call);
            }
        }
    }
    return found;
}

bool pending_overlaps(const struct pending_map *map, const struct run *run, uint32_t except,
                      uint64_t *calls)
{
    return overlaps(map, run, except, PENDING_NOBODY, calls);
}

bool pending_elsewhere(const struct pending_map *map, const struct run *run, uint32_t node,
                       uint64_t *calls)
{
    return overlaps(map, run, node, node, calls);
}

int64_t pending_end(const struct pending_map *map, uint32_t except)
{
    int64_t end = 0;
    for (uint32_t node = 0; !map->empty && node <= map->nodes; node++)
        for (int i = 0; node != index_of(map, except) && i < map->sets[node].count; i++)
            end = MAX(end, run_end(&map->sets[node].span[i].run));
    return end;
}
