/* A finished ledger, edited and cut, then read by a waiter. */
#include "common/base/sys.h"
#include "common/ledger/wait.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

enum { NODES = 3, OPEN_ID = 7, FIRST_NODE_PAGE = 2 };

static union {
    struct ledger_header header;
    struct ledger_page page;
    char bytes[LEDGER_PAGE];
} valid[FIRST_NODE_PAGE + NODES], edited[FIRST_NODE_PAGE + NODES];

static const struct ledger_location location = {AT_FDCWD, ".fuzz" LEDGER_SUFFIX};

static int make_valid(void)
{
    struct ledger_draft draft = {.header = {.open_id = OPEN_ID, .nodes = NODES},
                                 .first = {.state = NODE_DONE, .host = "node"}};
    struct error error;
    unlink(location.name);
    require(ledger_create(&location, &draft, &error) == 0);
    valid[0].header = draft.header;
    for (int node = 0; node < NODES; node++)
        valid[FIRST_NODE_PAGE + node].page = draft.first;
    int fd = open(location.name, O_RDWR);
    require(fd >= 0);
    return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int fd = -1;
    if (fd < 0)
        fd = make_valid();
    struct input input = {data, size};
    memcpy(edited, valid, sizeof valid);
    take_stamped(&input, &edited[0].header.stamp, offsetof(struct ledger_header, annex));
    take_stamped(&input, &edited[0].header.annex.stamp, sizeof(struct header_annex));
    for (int node = 0; node < NODES; node++) {
        struct ledger_page *page = &edited[FIRST_NODE_PAGE + node].page;
        take_stamped(&input, &page->stamp, offsetof(struct ledger_page, annex));
        take_stamped(&input, &page->annex.stamp, sizeof page->annex);
    }
    int64_t cut = take_number(&input, 2), length = MAX(0, (int64_t)sizeof edited - cut);
    memset((char *)edited + length, 0, sizeof edited - (size_t)length);
    require(sys_write_at(fd, edited, (size_t)length, 0) == 0 && ftruncate(fd, length) == 0);

    /* The count of rings and the time of the last keep it from ringing, which is a slow write. */
    struct ledger_wait wait = {.location = &location,
                               .goal = GOAL_COMPLETE,
                               .timeout_ms = 60000,
                               .rings = 1,
                               .rang_ms = INT64_MAX};
    struct error error = {0};
    enum ledger_outcome outcome = ledger_wait_step(&wait, &error);
    require(outcome != LEDGER_GONE && outcome != LEDGER_REACHED && wait.pending_bytes >= 0);
    require((outcome != LEDGER_BROKEN && outcome != LEDGER_TROUBLE) || (error.code && *error.text));
    require(strlen(wait.header.note) < sizeof wait.header.note);
    for (uint32_t node = 0; outcome == LEDGER_ALL_DONE && node < wait.header.nodes; node++) {
        require(node < NODES);
        const struct ledger_page *page = &edited[FIRST_NODE_PAGE + node].page;
        require(page->state == NODE_DONE && page->open_id == wait.header.open_id);
    }
    ledger_wait_end(&wait);
    return 0;
}
