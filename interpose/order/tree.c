#include "interpose/order/tree.h"

static uint32_t middle(uint32_t first, uint32_t end)
{
    return first < end ? first + (end - first) / 2 : TREE_NONE;
}

struct tree_place tree_place(uint32_t node, uint32_t nodes)
{
    uint32_t half = nodes / 2, first = node < half ? 0 : half, end = node < half ? half : nodes;
    struct tree_place place = {.node = node,
                               .parent = node < half ? middle(half, nodes) : middle(0, half),
                               .is_root = true};
    for (uint32_t above; (above = middle(first, end)) != node;) {
        place.parent = above;
        place.is_root = false;
        if (node < above)
            end = above;
        else
            first = above + 1;
    }
    place.child[TREE_LOWER] = middle(first, node);
    place.child[TREE_UPPER] = middle(node + 1, end);
    return place;
}

struct write_summary tree_for_parent(const struct tree_news *news)
{
    struct write_summary lower = summary_join(&news->child[TREE_LOWER], &news->own);
    return summary_join(&lower, &news->child[TREE_UPPER]);
}

struct surroundings tree_for_other_root(const struct tree_place *place,
                                        const struct tree_news *news)
{
    return place->node < place->parent
               ? (struct surroundings){tree_for_parent(news), SUMMARY_OF_NONE}
               : (struct surroundings){SUMMARY_OF_NONE, tree_for_parent(news)};
}

void tree_sides(const struct tree_news *news, struct write_summary sides[SIDES])
{
    sides[SIDE_BELOW] = summary_join(&news->outside.below, &news->child[TREE_LOWER]);
    sides[SIDE_OWN] = news->own;
    sides[SIDE_ABOVE] = summary_join(&news->child[TREE_UPPER], &news->outside.above);
}

struct surroundings tree_for_child(const struct tree_news *news,
                                   const struct write_summary sides[SIDES], int child)
{
    struct surroundings around = news->outside;
    if (child == TREE_LOWER)
        around.above = summary_join(&sides[SIDE_OWN], &sides[SIDE_ABOVE]);
    else
        around.below = summary_join(&sides[SIDE_BELOW], &sides[SIDE_OWN]);
    return around;
}
