/* An operation is checked, gets its markers, and then counts once its page is written. The claim
 * keeps the plan from being run meanwhile; if the ledger is gone, so is the reason to defer. */
#include "common/ledger/defer.h"

#include "common/base/sys.h"
#include "common/ledger/claim.h"
#include "common/ledger/find.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LOOKS = 10, LOOK_MS = 20 };

/* One of an operation's names. */
struct party {
    const char *name; /* NULL for the source of a deletion */
    struct ledger_location marker;
    bool marked, newly_marked;
    struct occupant occupant;
};

/* A pending file would need its own ledger to follow it. */
static bool has_ledger(int directory, const char *name, uint64_t inode)
{
    struct ledger_location plain = {.directory = directory}, by_inode = plain;
    ledger_name(name, plain.name);
    ledger_inode_name(inode, by_inode.name);
    return ledger_exists(&by_inode) != 0 || ledger_exists(&plain) != 0;
}

/* A path that leads through a link to a directory would not meet the link's marker. */
static bool is_plain(int directory, const char *name, mode_t mode)
{
    struct stat behind;
    if (!S_ISLNK(mode))
        return S_ISREG(mode);
    return fstatat(directory, name, &behind, 0) == 0 ? S_ISREG(behind.st_mode) : errno == ENOENT;
}

/* The marker comes first: with none, no plan changes the name after the look. No other plan can
 * concern the gate's own file. */
static int look(const struct gate *gate, struct party *party, bool moves)
{
    int directory = party->marker.directory = gate->ledger->directory;
    struct occupant *occupant = &party->occupant;
    struct file_facts facts;
    int marked = 0;
    if (!plan_allows_name(party->name))
        return -1;
    plan_marker_name(party->name, party->marker.name);
    if (moves && ledger_examine(directory, party->name, 0, &facts) == 0 &&
        facts.id.inode == gate->inode)
        *occupant = (struct occupant){.id = facts.id, .owner = facts.owner};
    else if ((marked = ledger_exists(&party->marker)) < 0 ||
             plan_examine(directory, party->name, occupant, &facts) < 0)
        return -1;
    party->marked = marked;
    uint64_t inode = occupant->id.inode;
    occupant->fit = inode && facts.links == 1 && is_plain(directory, party->name, facts.mode) &&
                    !gate->is_in_use(&facts) &&
                    (inode == gate->inode ? moves : !has_ledger(directory, party->name, inode));
    return 0;
}

static int create_plan(const struct claim *claim, struct plan *plan, struct error *error)
{
    struct ledger_location location = {.directory = claim->location.directory};
    plan_name(claim->ledger.header.open_id, location.name);
    if (ledger_create_file(&location, 0644, &plan->store, error) < 0)
        return -1;
    /* Whoever opens one of its names must be able to read it. */
    if (plan->store.file.owner == claim->ledger.file.owner &&
        ((plan->store.file.mode & 0777) == 0644 || fchmod(plan->store.fd, 0644) == 0))
        return 0;
    ledger_close(&plan->store);
    (void)unlinkat(location.directory, location.name, 0);
    return -1;
}

/* That the markers can be made shows that the directory can be changed. */
static int append(struct plan *plan, struct operation *next, struct party parties[2], int directory)
{
    struct error ignored;
    char name[256];
    bool linked = true;
    plan_name(next->open_id, name);
    for (struct party *party = parties; linked && party < parties + 2; party++)
        if (party->name &&
            plan_fate_of(plan->operations, plan->count, party->name) == NAME_UNTOUCHED)
            linked = party->newly_marked =
                linkat(directory, name, directory, party->marker.name, 0) == 0;
    operation_seal(next);
    if (linked && ledger_write_block(&plan->store, plan->count, next, sizeof *next, &ignored) == 0)
        return 0;
    /* A write that failed may have landed all the same. */
    if (linked && ftruncate(plan->store.fd, (off_t)plan->count * LEDGER_PAGE) < 0)
        return -1;
    for (struct party *party = parties; party < parties + 2; party++)
        if (party->newly_marked)
            (void)unlinkat(directory, party->marker.name, 0);
    return -1;
}

static enum deferral queue(struct claim *claim, struct party parties[2], struct operation *next)
{
    uint32_t bad = LEDGER_SUPERSEDED | LEDGER_MARKED | LEDGER_ABORTED | LEDGER_SHARED;
    int directory = claim->location.directory;
    struct plan plan = {.store.fd = -1};
    struct error error;
    if ((claim->ledger.header.flags & (bad | LEDGER_DEFERS)) != LEDGER_DEFERS)
        return DEFERRAL_WAITS;
    int found = plan_open(&claim->ledger, directory, &plan, &error);
    bool clear = found == 0 || (found > 0 && !plan.fault.code);
    plan.count = found > 0 ? plan.count : 0;
    for (struct party *party = parties; party < parties + 2; party++) {
        party->occupant.fit &= party->occupant.owner == claim->ledger.file.owner;
        /* Another plan has it. */
        clear &= !party->marked ||
                 plan_fate_of(plan.operations, plan.count, party->name) != NAME_UNTOUCHED;
    }
    enum deferral result = clear ? plan_admit(plan.operations, plan.count, next,
                                              &parties[0].occupant, &parties[1].occupant)
                                 : DEFERRAL_WAITS;
    if (result == DEFERRAL_QUEUED && ((!found && create_plan(claim, &plan, &error) < 0) ||
                                      append(&plan, next, parties, directory) < 0))
        result = DEFERRAL_WAITS;
    /* With no lock, a claim is taken from a caller that stalls. */
    if (result == DEFERRAL_QUEUED && !claim->locked && ledger_exists(&claim->location) == 0) {
        plan.store.file.links = UINT32_MAX;
        (void)plan_remove(&plan, directory, next->open_id, &error);
        result = DEFERRAL_WAITS;
    }
    plan_free(&plan);
    return result;
}

enum deferral defer_operation(const struct gate *gate, const char *source, const char *name)
{
    struct party parties[2] = {{.name = source}, {.name = name}};
    const struct party *needed = &parties[source ? 0 : 1];
    if ((source && look(gate, &parties[0], true) < 0) || look(gate, &parties[1], false) < 0)
        return DEFERRAL_WAITS;
    if (!needed->marked && !needed->occupant.id.inode)
        return DEFERRAL_ABSENT;
    struct operation next = {.open_id = gate->open_id,
                             .inode = gate->inode,
                             .asked_ns = clock_ns(CLOCK_REALTIME_COARSE)};
    text_copy(next.source, sizeof next.source, source ? source : "");
    text_copy(next.name, sizeof next.name, name);
    struct claim claim;
    struct error ignored;
    if (claim_await(gate->ledger, gate->open_id, gate->locks ? CLAIM_BY_LOCK : CLAIM_NAMES, &claim,
                    &ignored) <= 0)
        return DEFERRAL_WAITS;
    enum deferral result = queue(&claim, parties, &next);
    (void)claim_release(&claim, &ignored);
    return result;
}

int defer_end(const struct ledger_location *ledger, uint64_t open_id, enum plan_ending ending,
              struct error *error)
{
    struct claim claim;
    struct error ignored;
    int result = claim_await(ledger, open_id, CLAIM_NAMES, &claim, error);
    if (result <= 0)
        return result;
    result = plan_end(&claim.ledger, ledger->directory, ending, error);
    if (result >= 0 && plan_is_due(&claim.ledger, &ignored) > 0)
        (void)claim_unlink_all(&claim, &ignored);
    (void)claim_release(&claim, &ignored);
    return result;
}

int defer_is_alive(const struct plan *plan, int directory, struct error *error)
{
    struct ledger_location location = plan_ledger(plan, directory);
    struct ledger ledger;
    /* A header may be read while it is being written. */
    for (int tries = 1; ledger_open(&location, &ledger, error) < 0; tries++) {
        bool unreadable = error->code == ENODATA || error->code == EBADMSG;
        if (!unreadable || tries == MOST_LOOKS)
            return unreadable || error->code == ENOENT || error->code == ENOTSUP ? 0 : -1;
        sys_sleep_ms(LOOK_MS);
    }
    ledger_close(&ledger);
    return ledger.header.open_id == plan->operations->open_id && !ledger_is_copy(&ledger) &&
           ledger.file.owner == plan->store.file.owner;
}

int defer_clear_dead(const struct plan *plan, int directory, struct error *error)
{
    ledger_refresh(&(struct ledger_location){.directory = directory});
    if (plan_remove(plan, directory, plan->operations->open_id, error) == 0)
        return 0;
    error_set(error, PLAN_STUCK, "%s was deferred, and is not done: its ledger is gone or a copy",
              plan_describe(plan).text);
    return 1;
}
