/* An entry file, edited and cut, then loaded as a daemon does after a restart. */
#include "common/base/sys.h"
#include "daemon/work/store.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

enum { ID = 5, SLOTS = 4 };

static void write_entry(struct input *input, struct progress *progress)
{
    struct identity identity = {
        .id = ID, .open_id = 1, .nodes = 1, .timeout_ms = 1, .domain_size = 1, .path = "/a"};
    identity_seal(&identity);
    take_stamped(input, &identity.stamp, sizeof identity);
    static int fd = -1;
    if (fd < 0)
        fd = open(entry_name(ID).text, O_RDWR | O_CREAT, 0600);
    require(sys_write_at(fd, &identity, sizeof identity, 0) == 0);
    for (int copy = 0; copy < ENTRY_PROGRESS_COPIES; copy++) {
        memset(progress, 0, ENTRY_PROGRESS_ROOM);
        *progress = (struct progress){.serial = 1, .slots = SLOTS};
        progress_add_lost(progress, (struct range){10, 20});
        progress_seal(progress);
        take_stamped(input, &progress->stamp, progress_size(SLOTS));
        require(sys_write_at(fd, progress, ENTRY_PROGRESS_ROOM,
                             ENTRY_PROGRESS_AT + copy * ENTRY_PROGRESS_ROOM) == 0);
    }
    int64_t cut = take_number(input, 2);
    require(ftruncate(fd, cut ? cut : (int64_t)ENTRY_SIZE) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct progress *progress = malloc(ENTRY_PROGRESS_ROOM);
    require(progress);
    write_entry(&input, progress);

    struct store store = {.fd = -1};
    struct error error = {0};
    if (store_load(&store, AT_FDCWD, ID, progress, &error) < 0) {
        require(error.code && *error.text);
    } else {
        const struct identity *identity = &store.identity;
        require(identity->node < identity->nodes && identity->domain_size > 0);
        require(memchr(identity->path, '\0', sizeof identity->path));
        require(progress->slots <= ENTRY_MAX_SLOTS && progress->drained_bytes >= 0);
        require(board_pending_end(store.board) == 0);
        progress_add_lost(progress, (struct range){100, 200});
        for (uint32_t i = 0; i < progress->lost_count; i++)
            require(progress->lost[i].start >= 0 &&
                    progress->lost[i].start <= progress->lost[i].end);
    }
    store_close(&store);
    free(progress);
    return 0;
}
