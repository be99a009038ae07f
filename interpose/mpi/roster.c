#include "interpose/mpi/roster.h"

struct roster_row roster_of_node(int node, const int *ranks, int count)
{
    struct roster_row row = {node, ranks[0], 0, count > 1 ? ranks[1] - ranks[0] : 0, 1};
    while (row.ranks < count && ranks[row.ranks] - ranks[row.ranks - 1] == row.rank_step)
        row.ranks++;
    return row;
}

static bool extend(struct roster_row *row, const struct roster_row *next)
{
    int64_t nodes = next->node - row->node, distance = next->rank - row->rank;
    if (next->ranks != row->ranks || next->rank_step != row->rank_step ||
        (nodes > 1 && distance != nodes * row->node_step))
        return false;
    row->node_step = (int)(distance / nodes);
    return true;
}

int roster_merge(struct roster_row *rows, int nodes)
{
    int count = 1;
    for (int node = 1; node < nodes; node++)
        if (!extend(&rows[count - 1], &rows[node]))
            rows[count++] = rows[node];
    return count;
}

int roster_pick(const struct roster_row *rows, int count, int node, int choice)
{
    int low = 0;
    for (int high = count; high - low > 1;) {
        int middle = low + (high - low) / 2;
        *(rows[middle].node <= node ? &low : &high) = middle;
    }
    const struct roster_row *row = &rows[low];
    return row->rank + (node - row->node) * row->node_step + choice % row->ranks * row->rank_step;
}
