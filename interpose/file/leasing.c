#include "interpose/file/leasing.h"

#include "common/base/sys.h"
#include "common/ledger/leases.h"
#include "common/ledger/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

enum {
    /* The nodes' clocks need not agree, but they must run at nearly one rate. */
    FIRST_WRITE_NS = LEASE_CALM_NS + LEASE_CALM_NS / 8,
    ABOUT_NS = 100 * 1000 * 1000,
    RELEASE_PATIENCE_MS = 20,
    /* An access in more pieces is tested only as a whole. */
    MOST_TESTED = 1024,
    MOST_CLIPS = 3,
};

/* A lock that a mount only pretends to take would not show on another node. */
static bool leases_work(const struct team *team, struct link *link)
{
    struct error ignored;
    if (team->node_rank != 0)
        return link_share_leases(link, &ignored) == 0;
    return link->board->leases.daemon_shares &&
           (team->node == 0 || lock_is_seen(link->ledger_lock, 0));
}

void leasing_start(struct leasing *leasing, struct team *team, struct link *link,
                   const struct filesystem *filesystem)
{
    if (!team_any(team, filesystem->garbles_relocks || !leases_work(team, link)))
        *leasing =
            (struct leasing){.link = link, .node = team->node, .nodes = team->nodes, .probe = -1};
}

void leasing_close(struct leasing *leasing)
{
    if (leasing->link)
        sys_close(&leasing->probe);
}

bool leasing_holds(const struct leasing *leasing, struct range range)
{
    return leasing->link && leasing->epoch == leasing->link->board->leases.epoch &&
           range.start >= leasing->held.start && range.end <= leasing->held.end &&
           range.start < range.end;
}

/* A daemon that has restarted cannot release the leases until it has their description. */
static bool keep_daemon_able(struct link *link)
{
    struct error ignored;
    return link->board->leases.daemon_shares || link_share_leases(link, &ignored) == 0;
}

static bool enter(struct link *link)
{
    for (int waited_ms = 0; !lease_enter(link->board, link->slot); waited_ms++) {
        if (waited_ms == RELEASE_PATIENCE_MS)
            return false;
        sys_sleep_ms(1);
    }
    return true;
}

static int lock_sentinel(struct leasing *leasing)
{
    struct board *board = leasing->link->board;
    int64_t none = 0;
    if (board->leases.since_ns)
        return 0;
    board->leases.count++;
    if (lease_lock_sentinel(leasing->link->ledger_lock, leasing->node) < 0)
        return -1;
    atomic_compare_exchange_strong(&board->leases.since_ns, &none, now_ns());
    return 0;
}

/* The server merges a lock with one that it touches, so that one is not counted. */
static int lock_piece(struct leasing *leasing, struct range piece, int64_t ahead)
{
    struct lease_state *leases = &leasing->link->board->leases;
    int fd = leasing->link->ledger_lock;
    struct range *held = &leasing->held,
                 wanted = {piece.start, piece.end + MIN(ahead, LEASE_REACH - piece.end)};
    bool touches = held->start < held->end && piece.start <= held->end && piece.end >= held->start;
    if (leasing_holds(leasing, piece))
        return 0;
    leases->count += !touches;
    for (int clips = 1; lease_lock(fd, wanted) < 0; clips++) {
        int64_t theirs = piece.end;
        if (errno != EAGAIN || wanted.end == piece.end)
            return -1;
        if (clips < MOST_CLIPS)
            (void)lease_test(fd, wanted, &theirs);
        wanted.end = MIN(MAX(theirs, piece.end), wanted.end - 1);
    }
    *held = touches ? (struct range){MIN(held->start, wanted.start), MAX(held->end, wanted.end)}
                    : wanted;
    return 0;
}

static int lock_pieces(struct leasing *leasing, const struct stream *stream, int64_t ahead)
{
    struct layout_cursor cursor = stream->file;
    for (int64_t left = stream->left; left > 0;) {
        struct run run = layout_next(&cursor, left);
        left -= run_bytes(&run);
        for (int64_t i = 0; i < run.count; i++) {
            int64_t start = run.start + i * run.stride;
            bool is_last = left == 0 && i == run.count - 1;
            if (lock_piece(leasing, (struct range){start, start + run.length},
                           is_last ? ahead : 0) < 0)
                return -1;
        }
    }
    return 0;
}

static bool begin(struct leasing *leasing, const struct footprint *footprint)
{
    struct link *link = leasing->link;
    struct lease_state *leases = &link->board->leases;
    bool has_room = leases->count + footprint->pieces <= lease_rule_most(leasing->nodes) ||
                    leasing_holds(leasing, footprint->bounds);
    if (leases->barred || !has_room || footprint->bounds.end > LEASE_REACH ||
        !keep_daemon_able(link) || !enter(link))
        return false;
    if (leasing->epoch != leases->epoch)
        leasing->held = (struct range){0, 0};
    leasing->epoch = leases->epoch;
    return true;
}

/* If not `locked`, errno says why. */
static bool go_on_if(bool locked, struct link *link, struct range bounds)
{
    struct lease_state *leases = &link->board->leases;
    if (!locked) {
        leases->barred |= errno != EAGAIN;
        lease_leave(link->slot);
        link_ring(link);
        return false;
    }
    atomic_raise(&leases->depth, INT64_MAX - bounds.start);
    atomic_raise(&leases->high, bounds.end);
    leases->written_ns = link->board->witnessed_ns = clock_ns(CLOCK_REALTIME);
    return true;
}

bool leasing_begin(struct leasing *leasing, const struct stream *stream,
                   const struct footprint *footprint, int64_t ahead)
{
    return begin(leasing, footprint) &&
           go_on_if(leasing_holds(leasing, footprint->bounds) ||
                        (lock_sentinel(leasing) == 0 && lock_pieces(leasing, stream, ahead) == 0),
                    leasing->link, footprint->bounds);
}

bool leasing_begin_bid(struct leasing *leasing, const struct footprint *footprint)
{
    return begin(leasing, footprint) &&
           go_on_if(lock_sentinel(leasing) == 0, leasing->link, footprint->bounds);
}

int leasing_take(struct leasing *leasing, struct range range)
{
    if (lease_lock(leasing->link->ledger_lock, range) < 0)
        return -1;
    leasing->link->board->leases.count++;
    leasing->held = range;
    return 0;
}

void leasing_end(struct leasing *leasing)
{
    int64_t due_ns = leasing->link->board->leases.since_ns + FIRST_WRITE_NS;
    lease_leave(leasing->link->slot);
    link_ring(leasing->link);
    for (int64_t left; (left = due_ns - now_ns()) > 0;)
        nanosleep(&(struct timespec){0, MIN(left, FIRST_WRITE_NS)}, NULL);
}

uint8_t leasing_sightings(const struct leasing *leasing)
{
    return leasing->link ? leasing->link->board->leases.unsettled : 0;
}

/* While another node has leased bytes pending, reading ahead may cache their old values. A slow
 * answer that there are none must not erase what another rank has seen since. */
void leasing_note_sighting(struct leasing *leasing, uint8_t before, bool about)
{
    if (!leasing->link || !(about || before))
        return;
    struct lease_state *leases = &leasing->link->board->leases;
    if (about) {
        leases->unsettled = (uint8_t)(leases->unsettled % UINT8_MAX + 1);
    } else {
        leases->settlings++;
        atomic_compare_exchange_strong(&leases->unsettled, &before, 0);
    }
}

bool leasing_is_about(struct leasing *leasing)
{
    if (!leasing->link)
        return false;
    struct lease_state *leases = &leasing->link->board->leases;
    int64_t asked_ns = now_ns();
    if (asked_ns < leases->calm_until_ns)
        return false;
    if (leases->count > 0 && leasing->link->slot->state == SLOT_OPEN)
        (void)keep_daemon_able(leasing->link);
    uint8_t before = leasing_sightings(leasing);
    bool about = asked_ns < leasing->about_until_ns;
    if (!about &&
        (about = lease_test_sentinels(leasing->link->ledger_lock, 0, leasing->nodes) != 0))
        leasing->about_until_ns = now_ns() + ABOUT_NS;
    leasing_note_sighting(leasing, before, about);
    if (!about)
        atomic_raise(&leases->calm_until_ns, asked_ns + LEASE_CALM_NS);
    return about;
}

static bool is_leased(int fd, const struct footprint *footprint)
{
    const struct span_set *spans = &footprint->spans;
    int64_t pieces = 0;
    if (lease_test(fd, footprint->bounds, NULL) == 0)
        return false;
    for (int i = 0; i < spans->count; i++)
        pieces += MIN(spans->span[i].run.count, MOST_TESTED + 1);
    if (pieces == 1 || pieces > MOST_TESTED)
        return true;
    for (int i = 0; i < spans->count; i++) {
        const struct run *run = &spans->span[i].run;
        for (int64_t start = run->start, left = run->count; left-- > 0;
             start += left ? run->stride : 0)
            if (lease_test(fd, (struct range){start, start + run->length}, NULL) != 0)
                return true;
    }
    return false;
}

bool leasing_meets_others(struct leasing *leasing, const struct footprint *footprint)
{
    return footprint->bounds.start < footprint->bounds.end && leasing_is_about(leasing) &&
           !leasing_holds(leasing, footprint->bounds) &&
           is_leased(leasing->link->ledger_lock, footprint);
}

int leasing_probe(struct leasing *leasing)
{
    if (leasing->probe < 0) {
        leasing->probe = sys_reopen(leasing->link->ledger_lock, O_RDONLY);
        sys_lift(&leasing->probe);
    }
    return leasing->probe;
}

/* The board has only bounds, and formats such as HDF5 put their metadata in the gaps. */
struct lease_finding leasing_find(struct leasing *leasing, const struct footprint *footprint)
{
    bool own =
        leasing->link && ranges_overlap(board_leased(leasing->link->board), footprint->bounds);
    if (own && !leasing_holds(leasing, footprint->bounds) &&
        !is_leased(leasing_probe(leasing), footprint)) {
        (void)leasing_is_about(leasing); /* for its sighting */
        return (struct lease_finding){0};
    }
    return (struct lease_finding){own, leasing_meets_others(leasing, footprint)};
}
