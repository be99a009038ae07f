#include "common/ledger/claim.h"
#include "common/ledger/names.h"
#include "tests/unit/support.h"

#include <errno.h>
#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/uio.h>

static struct error error;
static const struct ledger_location location = {AT_FDCWD, ".f" LEDGER_SUFFIX};

static int create(uint64_t open_id, struct error *fault)
{
    return ledger_create(
        &location, &(struct ledger_draft){.header = {.open_id = open_id, .nodes = 200}}, fault);
}

static int replace(uint64_t old_id, uint64_t open_id, struct error *fault)
{
    return ledger_replace(&(struct ledger_target){.directory = AT_FDCWD, .path = "/no/such/f"},
                          &(struct ledger_found){.location = location, .open_id = old_id},
                          &(struct ledger_making){.draft.header = {.open_id = open_id, .nodes = 1}},
                          fault);
}

/* 0 if there is no readable ledger. */
static uint64_t present_id(void)
{
    struct ledger ledger;
    if (ledger_open(&location, &ledger, &error) < 0)
        return 0;
    ledger_close(&ledger);
    return ledger.header.open_id;
}

static void assert_no_claim(void)
{
    glob_t found;
    assert_int_equal(glob(".f" LEDGER_SUFFIX ".*", 0, NULL, &found), GLOB_NOMATCH);
}

static void the_longest_names_get_ledgers_of_their_own(void **state)
{
    (void)state;
    for (size_t length = 220; length <= 255; length++) {
        char target[256] = "", other[256];
        struct ledger_location named = {.directory = AT_FDCWD};
        memset(target, 'n', length);
        ledger_name(target, other);
        target[length - 1] = 'x';
        ledger_name(target, named.name);
        assert_string_not_equal(named.name, other);
        assert_int_equal(ledger_create(&named, &(struct ledger_draft){.header.open_id = 1}, &error),
                         0);
        assert_int_equal(ledger_remove(&named, 1, &error), 0);
        assert_int_equal(access(named.name, F_OK), -1);
    }
}

static void a_ledger_lies_beside_the_file_that_a_link_leads_to(void **state)
{
    (void)state;
    struct ledger_location found;
    char resolved[PATH_MAX], expected[PATH_MAX];
    assert_int_equal(mkdir("real", 0700), 0);
    put_file("real/data", "");
    require(symlink("real/data", "link") == 0 && realpath("real/data", expected));
    assert_int_equal(ledger_locate("link", &found, resolved, &error), 0);
    assert_string_equal(found.name, ".data.spillway");
    assert_string_equal(resolved, expected);
    assert_int_equal(faccessat(found.directory, "data", F_OK, 0), 0);
    assert_int_equal(ledger_locate("not-yet", &found, NULL, &error), 0);
    assert_string_equal(found.name, ".not-yet.spillway");
    assert_fails(ledger_locate("no/such", &found, NULL, &error), ENOENT);
}

static void pages_read_back_and_bad_ones_read_as_blank(void **state)
{
    (void)state;
    static struct ledger_page pages[200];
    struct ledger ledger;
    require(create(7, &error) == 0 && ledger_open(&location, &ledger, &error) == 0);
    struct ledger_page page = {.state = NODE_DONE, .drained_call = 5, .host = "n1"};
    const uint32_t written[] = {0, 64, 130, 131};
    for (size_t i = 0; i < COUNT_OF(written); i++)
        assert_int_equal(ledger_write_page(&ledger, written[i], &page, &error), 0);
    int fd = open(location.name, O_WRONLY);
    assert_int_equal(pwrite(fd, "x", 1, (2 + 131) * LEDGER_PAGE + 100), 1);
    ledger.header.open_id = 8;
    assert_int_equal(ledger_write_page(&ledger, 132, &page, &error), 0);

    assert_int_equal(ledger_reread_header(&ledger, &error), 0);
    assert_int_equal(ledger_read_all_pages(&ledger, pages, &error), 0);
    for (int node = 0; node < 200; node++)
        assert_int_equal(pages[node].state,
                         node == 0 || node == 64 || node == 130 ? NODE_DONE : NODE_BLANK);
    assert_string_equal(pages[130].host, "n1");
    assert_int_not_equal(pages[0].beat, pages[64].beat);
    uint64_t bell = 0;
    require(ledger_ring(&ledger, 99, &error) == 0 && ledger_read_bell(&ledger, &bell, &error) == 0);
    assert_int_equal(bell, 99);
}

static void each_thing_in_a_ledgers_place_has_its_own_error(void **state)
{
    (void)state;
    struct ledger ledger;
    assert_fails(ledger_open(&location, &ledger, &error), ENOENT);
    put_file(location.name, "");
    assert_fails(ledger_open(&location, &ledger, &error), ENODATA);
    assert_fails(create(1, &error), EEXIST);
    put_file(location.name, "somebody's notes");
    assert_fails(ledger_open(&location, &ledger, &error), EBADMSG);
    assert_int_equal(replace(0, 1, &error), 0);
    int fd = open(location.name, O_WRONLY);
    assert_int_equal(pwrite(fd, "\x63", 1, offsetof(struct stamp, version)), 1);
    assert_fails(ledger_open(&location, &ledger, &error), EPROTONOSUPPORT);
    assert_fails(ledger_remove(&location, 0, &error), EPROTONOSUPPORT);
    require(rename(location.name, "moved") == 0 && symlink("moved", location.name) == 0);
    assert_fails(ledger_open(&location, &ledger, &error), ENOTSUP);
    require(unlink(location.name) == 0 && mkfifo(location.name, 0600) == 0);
    assert_fails(ledger_open(&location, &ledger, &error), ENOTSUP);
    require(unlink(location.name) == 0 && mkdir(location.name, 0700) == 0);
    assert_fails(ledger_open(&location, &ledger, &error), ENOTSUP);
}

static void only_the_named_ledger_is_replaced_or_removed(void **state)
{
    (void)state;
    struct ledger old;
    require(create(1, &error) == 0 && ledger_open(&location, &old, &error) == 0);
    assert_int_equal(replace(1, 2, &error), 0);
    assert_int_equal(ledger_reread_header(&old, &error), 0);
    assert_true(old.header.flags & LEDGER_SUPERSEDED);
    assert_fails(replace(1, 3, &error), EAGAIN);
    assert_int_equal(ledger_remove(&location, 1, &error), 0);
    assert_int_equal(ledger_remove(&location, 0, &error), 0);
    assert_int_equal(present_id(), 2);
    assert_int_equal(ledger_remove(&location, 2, &error), 0);
    assert_int_equal(access(location.name, F_OK), -1);
    assert_no_claim();
}

#define CLAIM ".f" LEDGER_SUFFIX ".0000000000000001"

static void put_claim(time_t skew)
{
    const struct timespec times[2] = {{time(NULL) + skew, 0}, {time(NULL) + skew, 0}};
    put_file(CLAIM, "");
    assert_int_equal(utimensat(AT_FDCWD, CLAIM, times, 0), 0);
}

static void a_dead_callers_claim_expires_though_the_servers_clock_is_ahead(void **state)
{
    (void)state;
    assert_int_equal(create(1, &error), 0);
    put_claim(3600);
    assert_fails(ledger_remove(&location, 1, &error), EAGAIN);
    assert_int_equal(ledger_remove(&location, 1, &error), 0);
    assert_int_equal(access(location.name, F_OK), -1);
}

static void *release_slowly(void *result)
{
    usleep(50000);
    *(int *)result = unlink(CLAIM);
    return NULL;
}

static void a_live_callers_claim_stands_though_the_servers_clock_is_behind(void **state)
{
    (void)state;
    pthread_t holder;
    int released = -1;
    assert_int_equal(create(1, &error), 0);
    put_claim(-3600);
    assert_int_equal(pthread_create(&holder, NULL, release_slowly, &released), 0);
    (void)ledger_remove(&location, 1, &error);
    assert_int_equal(pthread_join(holder, NULL), 0);
    assert_int_equal(released, 0);
}

static void a_stalled_callers_lock_keeps_out_every_change(void **state)
{
    (void)state;
    struct claim claim;
    assert_int_equal(create(1, &error), 0);
    assert_int_equal(claim_take(&location, 1, CLAIM_BY_LOCK, NULL, &claim, &error), 1);
    assert_fails(replace(1, 2, &error), EAGAIN);
    assert_fails(ledger_remove(&location, 1, &error), EAGAIN);
    assert_int_equal(claim_release(&claim, &error), 0);
    assert_int_equal(replace(1, 2, &error), 0);
}

static void a_borrowed_claim_holds_until_released_and_only_on_the_named_ledger(void **state)
{
    (void)state;
    struct ledger shared;
    struct claim claim;
    struct ledger_location inode = {.directory = AT_FDCWD};
    ledger_inode_name(0, inode.name);
    assert_int_equal(create(1, &error), 0);
    assert_int_equal(link(location.name, inode.name), 0);
    assert_int_equal(ledger_open(&location, &shared, &error), 0);
    assert_false(claim_borrow(&inode, 7, CLAIM_NAMES, shared.fd, &claim));
    assert_false(claim_borrow(&location, 1, CLAIM_NAMES, shared.fd, &claim));
    assert_int_equal(ledger_change_flags(&location, 1, LEDGER_SHARED, 0, &error), 1);

    assert_true(claim_borrow(&inode, 1, CLAIM_BY_LOCK, shared.fd, &claim));
    assert_true(claim.ledger.header.flags & LEDGER_SHARED);
    assert_fails(replace(1, 2, &error), EAGAIN);
    assert_int_equal(claim_release(&claim, &error), 0);
    assert_int_equal(replace(1, 2, &error), 0);

    assert_false(claim_borrow(&inode, 1, CLAIM_BY_LOCK, shared.fd, &claim));
    assert_int_equal(present_id(), 2);
    assert_int_equal(close(shared.fd), 0);
}

struct flag_setter {
    pthread_t thread;
    uint32_t flag;
    int undone;
};

static void *set_and_clear(void *argument)
{
    struct flag_setter *setter = argument;
    struct error fault;
    struct claim claim;
    for (int i = 0; i < 30; i++) {
        uint32_t wanted = i % 2 ? 0 : setter->flag;
        if (ledger_change_flags(&location, 1, wanted, setter->flag & ~wanted, &fault) != 1 ||
            claim_await(&location, 1, CLAIM_HEADER, &claim, &fault) != 1)
            return setter->undone++, NULL;
        setter->undone += (claim.ledger.header.flags & setter->flag) != wanted;
        (void)claim_release(&claim, &fault);
    }
    return NULL;
}

static void racing_changes_of_the_header_do_not_undo_each_other(void **state)
{
    (void)state;
    struct flag_setter setters[] = {
        {.flag = LEDGER_SHARED}, {.flag = LEDGER_MARKED}, {.flag = LEDGER_SUPERSEDED}};
    assert_int_equal(create(1, &error), 0);
    for (size_t i = 0; i < COUNT_OF(setters); i++)
        assert_int_equal(pthread_create(&setters[i].thread, NULL, set_and_clear, &setters[i]), 0);
    for (size_t i = 0; i < COUNT_OF(setters); i++)
        assert_int_equal(pthread_join(setters[i].thread, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(setters); i++)
        assert_int_equal(setters[i].undone, 0);
}

struct racer {
    pthread_t thread;
    pthread_barrier_t *start;
    uint64_t old_id, open_id;
    bool replaces, won;
    struct error fault;
};

/* As an open does: be rid of the old ledger, and then try to have the new one. */
static void *race(void *argument)
{
    struct racer *racer = argument;
    pthread_barrier_wait(racer->start);
    if (racer->replaces) {
        racer->won = replace(racer->old_id, racer->open_id, &racer->fault) == 0;
        return NULL;
    }
    int result;
    while ((result = ledger_remove(&location, racer->old_id, &racer->fault)) < 0 &&
           racer->fault.code == EAGAIN)
        usleep(100);
    racer->won = result == 0 && create(racer->open_id, &racer->fault) == 0;
    return NULL;
}

/* Returns the winner's id. */
static uint64_t run_race(uint64_t old_id, uint64_t round)
{
    struct racer racers[6];
    pthread_barrier_t start;
    assert_int_equal(pthread_barrier_init(&start, NULL, COUNT_OF(racers)), 0);
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        racers[i] = (struct racer){.start = &start,
                                   .old_id = old_id,
                                   .open_id = 100 * (round + 1) + i,
                                   .replaces = (round >> i) & 1};
        assert_int_equal(pthread_create(&racers[i].thread, NULL, race, &racers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(racers); i++)
        assert_int_equal(pthread_join(racers[i].thread, NULL), 0);
    pthread_barrier_destroy(&start);
    int winners = 0;
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        winners += racers[i].won;
        if (racers[i].won)
            assert_int_equal(present_id(), racers[i].open_id);
        else if (racers[i].fault.code != (racers[i].replaces ? EAGAIN : EEXIST))
            fail_msg("%s", racers[i].fault.text);
    }
    assert_int_equal(winners, 1);
    assert_no_claim();
    return present_id();
}

static void of_racing_openers_exactly_one_gets_the_ledger(void **state)
{
    (void)state;
    uint64_t id = 1;
    assert_int_equal(create(id, &error), 0);
    for (uint64_t round = 0; round < 128; round++)
        id = run_race(id, round);
}

static void the_same_holds_when_the_old_ledger_is_unreadable(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 128; round++) {
        put_file(location.name, "this is not a ledger");
        run_race(0, round);
    }
}

static void *remove_unreadable(void *done)
{
    struct error fault;
    ledger_remove(&location, 0, &fault);
    *(_Atomic bool *)done = true;
    return NULL;
}

/* A caller that found the old ledger unreadable may come upon the next one before its header. */
static void a_ledger_that_is_being_made_is_not_taken_for_an_unreadable_one(void **state)
{
    (void)state;
    char page[LEDGER_PAGE];
    require(create(5, &error) == 0);
    int fd = open(location.name, O_RDWR);
    require(read(fd, page, sizeof page) == sizeof page && ftruncate(fd, 0) == 0);
    _Atomic bool done = false;
    pthread_t remover;
    assert_int_equal(pthread_create(&remover, NULL, remove_unreadable, &done), 0);
    while (!done && access(".f" LEDGER_SUFFIX ".0000000000000000", F_OK) < 0)
        usleep(1000);
    usleep(10000); /* the maker is slow */
    assert_int_equal(pwrite(fd, page, sizeof page, 0), sizeof page);
    assert_int_equal(pthread_join(remover, NULL), 0);
    assert_int_equal(present_id(), 5);

    assert_int_equal(ftruncate(fd, 0), 0); /* and now it has died */
    assert_int_equal(ledger_remove(&location, 0, &error), 0);
    assert_int_equal(access(location.name, F_OK), -1);
}

static void a_look_tells_absent_from_present_from_unknown(void **state)
{
    (void)state;
    uint32_t owner = geteuid() + 1;
    assert_int_equal(ledger_exists(&location), 0);
    assert_int_equal(ledger_owner(&location, &owner), -1);
    assert_int_equal(errno, ENOENT);
    require(symlink("nowhere", location.name) == 0);
    assert_int_equal(ledger_exists(&location), 1);
    assert_int_equal(ledger_owner(&location, &owner), 0);
    assert_int_equal(owner, geteuid());
    assert_int_equal(ledger_exists(&(struct ledger_location){-1, "name"}), -1);
}

static bool refusing_direct;

/* Stands in for libc's, as a file system that takes O_DIRECT at the open alone. */
ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    if (refusing_direct && fcntl(fd, F_GETFL) & O_DIRECT) {
        errno = EINVAL;
        return -1;
    }
    return pwritev(fd, &(struct iovec){(void *)data, size}, 1, offset);
}

static void a_page_is_written_synchronously_where_direct_writes_are_refused(void **state)
{
    (void)state;
    struct ledger ledger;
    struct ledger_page page = {.state = NODE_DONE};
    require(create(5, &error) == 0 && ledger_open(&location, &ledger, &error) == 0);
    refusing_direct = true;
    int result = ledger_write_page(&ledger, 7, &page, &error);
    refusing_direct = false;
    assert_int_equal(result, 0);
    assert_int_equal(fcntl(ledger.fd, F_GETFL) & (O_DIRECT | O_DSYNC), O_DSYNC);
    page.state = NODE_BLANK;
    assert_int_equal(ledger_read_page(&ledger, 7, &page, &error), 0);
    assert_int_equal(page.state, NODE_DONE);
    ledger_close(&ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_longest_names_get_ledgers_of_their_own),
        scratch_test(a_ledger_lies_beside_the_file_that_a_link_leads_to),
        scratch_test(pages_read_back_and_bad_ones_read_as_blank),
        scratch_test(each_thing_in_a_ledgers_place_has_its_own_error),
        scratch_test(only_the_named_ledger_is_replaced_or_removed),
        scratch_test(a_dead_callers_claim_expires_though_the_servers_clock_is_ahead),
        scratch_test(a_live_callers_claim_stands_though_the_servers_clock_is_behind),
        scratch_test(a_stalled_callers_lock_keeps_out_every_change),
        scratch_test(a_borrowed_claim_holds_until_released_and_only_on_the_named_ledger),
        scratch_test(racing_changes_of_the_header_do_not_undo_each_other),
        scratch_test(of_racing_openers_exactly_one_gets_the_ledger),
        scratch_test(the_same_holds_when_the_old_ledger_is_unreadable),
        scratch_test(a_ledger_that_is_being_made_is_not_taken_for_an_unreadable_one),
        scratch_test(a_look_tells_absent_from_present_from_unknown),
        scratch_test(a_page_is_written_synchronously_where_direct_writes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
