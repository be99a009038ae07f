/* The order counter is read before the bid is found. So every record that a cession voids was begun
 * before the bidder's write returned, and that write may count as the later one.
 *
 * The daemon may die at any step. Bytes that are void but still leased only make the bidder give
 * up, and write them again. */
#include "daemon/work/cede.h"

#include "common/format/cession.h"
#include "common/ledger/leases.h"
#include "common/ledger/locks.h"

enum { MOST_BIDS = 16 }; /* in one visit */

/* The parts of the file that are still to be searched. */
struct search {
    int leases;
    struct range parts[MOST_BIDS + 1];
    int count, bids;
};

/* A bid that needs a third node's lease too would gain nothing from this node's. */
static bool next_bid(struct search *search, struct range *bid)
{
    while (search->count > 0 && search->bids < MOST_BIDS) {
        struct range part = search->parts[--search->count];
        if (!lease_find_bid(search->leases, part, bid))
            continue;
        search->bids++;
        search->parts[search->count++] = (struct range){part.start, bid->start};
        search->parts[search->count++] = (struct range){bid->end, part.end};
        if (lease_test(search->leases, *bid, NULL) == 0)
            return true;
    }
    return false;
}

/* Leases outlast what was pending under them. */
static struct search search_of(const struct board *board, int leases)
{
    struct range leased = board_leased(board);
    return (struct search){
        leases, {leased.start < leased.end ? leased : (struct range){0, BID_REACH}}, 1, 0};
}

static bool has_room(const struct board *board)
{
    return board->cessions < ENTRY_MAX_CESSIONS;
}

bool cede_is_asked(const struct store *store, int leases)
{
    struct search search = search_of(store->board, leases);
    return has_room(store->board) && next_bid(&search, &(struct range){0, 0});
}

/* Whoever waits may already have the bidder's answer, and so counts on this node for the bytes. A
 * ring can be lost; but it is all that shows of a waiter whose mount has no locks. */
static bool is_awaited(struct ledger *ledger, uint64_t answered)
{
    uint64_t bell;
    return lock_bell_is_held(ledger->fd) ||
           ledger_read_bell(ledger, &bell, &(struct error){0}) < 0 || bell != answered;
}

void cede_to_bidders(const struct store *store, int leases, struct ledger *ledger,
                     uint64_t answered)
{
    struct board *board = store->board;
    struct search search = search_of(board, leases);
    board->leases.releasing = true;
    bool may_cede = !lease_is_in_use(board);
    uint64_t order = board->order;
    for (struct range bid; may_cede && has_room(board) && next_bid(&search, &bid);) {
        if (is_awaited(ledger, answered) || lease_lock_top(leases, store->identity.node) < 0 ||
            cession_write(store->fd, board->cessions, bid, order) < 0)
            break;
        board->cessions++;
        lease_give_up(board, leases, bid);
    }
    board->leases.releasing = false;
}
