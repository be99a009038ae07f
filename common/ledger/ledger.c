/* Opening a ledger, and reading and writing its pages.
 *
 * Normally a page moves with O_DIRECT. Where that is refused, as by Lustre under a kernel with
 * 64 KiB pages, several nodes' pages share one page of the cache. A read then drops the cache
 * first, and a write relies on O_DSYNC, without which an NFS client would send its old copy of the
 * others' pages too. */
#include "common/ledger/ledger.h"

#include "common/base/filesystem.h"
#include "common/base/sys.h"
#include "common/ledger/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGES_AT_FIRST = 16, PAGES_AT_ONCE = 64, STALE_TRIES = 3 };

/* Some file systems accept O_DIRECT at open and refuse it later. */
static bool drop_direct(struct ledger *ledger)
{
    if (errno != EINVAL || !ledger->direct)
        return false;
    int fd = sys_reopen(ledger->fd, (ledger->writable ? O_RDWR : O_RDONLY) | O_DSYNC);
    if (fd < 0)
        return false;
    ledger_close(ledger);
    ledger->fd = fd;
    ledger->direct = false;
    return true;
}

static ssize_t read_uncached(struct ledger *ledger, void *pages, size_t bytes, off_t offset)
{
    for (;;) {
        if (!ledger->direct)
            filesystem_drop_pages(ledger->fd, 0, INT64_MAX);
        ssize_t got = pread(ledger->fd, pages, bytes, offset);
        if (got >= 0 || (errno != EINTR && !drop_direct(ledger)))
            return got;
    }
}

/* The ledger grows as nodes report, and even a direct read may stop at a size that is cached. */
static ssize_t read_fresh(struct ledger *ledger, void *pages, size_t bytes, off_t offset)
{
    ssize_t got = read_uncached(ledger, pages, bytes, offset);
    bool has_grown = got >= 0 && (size_t)got < bytes &&
                     filesystem_of(ledger->fd)->stale & STALE_SIZE &&
                     sys_fresh_size(ledger->fd) > offset + got;
    return has_grown ? read_uncached(ledger, pages, bytes, offset) : got;
}

int ledger_read_blocks(struct ledger *ledger, uint32_t first, uint32_t count, void *blocks,
                       size_t size, struct error *error)
{
    size_t bytes = (size_t)count * LEDGER_PAGE;
    char *pages = sys_aligned(LEDGER_PAGE, bytes);
    ssize_t got = pages ? read_fresh(ledger, pages, bytes, (off_t)first * LEDGER_PAGE) : -1;
    if (got < 0)
        error_system(error, "cannot read the ledger");
    else
        memset(pages + got, 0, bytes - (size_t)got);
    for (size_t i = 0; got >= 0 && i < count; i++)
        memcpy((char *)blocks + i * size, pages + i * LEDGER_PAGE, size);
    free(pages);
    return got < 0 ? -1 : 0;
}

static int write_pages(struct ledger *ledger, uint32_t first, const void *pages, size_t size,
                       struct error *error)
{
    if (!ledger->writable)
        return error_set(error, EACCES, "no permission to write the ledger");
    while (sys_write_at(ledger->fd, pages, size, (int64_t)first * LEDGER_PAGE) < 0)
        if (!drop_direct(ledger))
            return error_system(error, "cannot write the ledger");
    return 0;
}

int ledger_write_block(struct ledger *ledger, uint32_t index, const void *block, size_t size,
                       struct error *error)
{
    _Alignas(LEDGER_PAGE) char page[LEDGER_PAGE] = {0};
    memcpy(page, block, size);
    return write_pages(ledger, index, page, sizeof page, error);
}

int ledger_reread_header(struct ledger *ledger, struct error *error)
{
    if (ledger_read_blocks(ledger, LEDGER_HEADER_PAGE, 1, &ledger->header, sizeof ledger->header,
                           error) < 0)
        return -1;
    return ledger_check_header(&ledger->header, error);
}

int ledger_write_header(struct ledger *ledger, struct error *error)
{
    ledger_seal_header(&ledger->header);
    return ledger_write_block(ledger, LEDGER_HEADER_PAGE, &ledger->header, sizeof ledger->header,
                              error);
}

static int read_pages(struct ledger *ledger, uint32_t first, uint32_t count,
                      struct ledger_page *pages, struct error *error)
{
    if (ledger_read_blocks(ledger, LEDGER_FIRST_NODE_PAGE + first, count, pages, sizeof *pages,
                           error) < 0)
        return -1;
    for (uint32_t i = 0; i < count; i++)
        ledger_check_page(&pages[i], ledger->header.open_id);
    return 0;
}

int ledger_read_page(struct ledger *ledger, uint32_t node, struct ledger_page *page,
                     struct error *error)
{
    return read_pages(ledger, node, 1, page, error);
}

/* The first read is short, since a search often ends within it. */
int ledger_find_page(struct ledger *ledger, uint32_t first, uint32_t count, ledger_visitor *visit,
                     void *context, struct error *error)
{
    uint32_t nodes = ledger->header.nodes;
    struct ledger_page *pages = malloc(PAGES_AT_ONCE * sizeof *pages);
    int result = pages ? 0 : error_system(error, "cannot read the ledger");
    count = MIN(count, nodes);
    for (uint32_t seen = 0, step; result == 0 && seen < count; seen += step) {
        uint32_t from = (first + seen) % nodes;
        step = MIN(MIN(count - seen, nodes - from), seen ? PAGES_AT_ONCE : PAGES_AT_FIRST);
        result = read_pages(ledger, from, step, pages, error);
        for (uint32_t i = 0; result == 0 && i < step; i++)
            result = visit(context, from + i, &pages[i]);
    }
    free(pages);
    return result;
}

static bool keep_page(void *pages, uint32_t node, const struct ledger_page *page)
{
    ((struct ledger_page *)pages)[node] = *page;
    return false;
}

int ledger_read_all_pages(struct ledger *ledger, struct ledger_page *pages, struct error *error)
{
    return ledger_each_page(ledger, keep_page, pages, error);
}

int ledger_write_page(struct ledger *ledger, uint32_t node, struct ledger_page *page,
                      struct error *error)
{
    page->open_id = ledger->header.open_id;
    page->beat = sys_random_id();
    ledger_seal_page(page);
    return ledger_write_block(ledger, LEDGER_FIRST_NODE_PAGE + node, page, sizeof *page, error);
}

/* Any change of a value is a ring or a question, so a torn one needs no check. */
int ledger_read_bell_page(struct ledger *ledger, struct ledger_bell *bell, struct error *error)
{
    return ledger_read_blocks(ledger, LEDGER_BELL_PAGE, 1, bell, sizeof *bell, error);
}

int ledger_read_bell(struct ledger *ledger, uint64_t *value, struct error *error)
{
    struct ledger_bell bell;
    if (ledger_read_bell_page(ledger, &bell, error) < 0)
        return -1;
    *value = bell.value;
    return 0;
}

static int write_bell(struct ledger *ledger, uint64_t value, uint64_t question, struct error *error)
{
    struct ledger_bell bell = {.value = value, .roll_call.question = question};
    stamp_seal(&bell.stamp, offsetof(struct ledger_bell, roll_call), LEDGER_BELL_MAGIC,
               LEDGER_VERSION);
    stamp_seal(&bell.roll_call.stamp, sizeof bell.roll_call, LEDGER_ROLL_CALL_MAGIC,
               LEDGER_LEASE_VERSION);
    return ledger_write_block(ledger, LEDGER_BELL_PAGE, &bell, sizeof bell, error);
}

int ledger_ring(struct ledger *ledger, uint64_t value, struct error *error)
{
    return write_bell(ledger, value, 0, error);
}

/* A ring in between is lost, like one that another ring replaces, and is repeated. */
int ledger_ask(struct ledger *ledger, uint64_t question, struct error *error)
{
    uint64_t value;
    return ledger_read_bell(ledger, &value, error) < 0 ? -1
                                                       : write_bell(ledger, value, question, error);
}

/* GPFS and BeeGFS heed O_DIRECT only at the open. But refused at a creating open it would leave the
 * file behind, and GlusterFS refuses there what it takes afterwards. */
static int open_file(const struct ledger_location *location, int flags, mode_t mode,
                     struct ledger *ledger)
{
    *ledger = (struct ledger){.writable = (flags & O_ACCMODE) == O_RDWR, .direct = true};
    flags |= O_DSYNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    ledger_refresh(location);
    if (!(flags & O_CREAT)) {
        ledger->fd = openat(location->directory, location->name, flags | O_DIRECT);
        if (ledger->fd >= 0 || errno != EINVAL)
            return ledger->fd;
    }
    ledger->fd = openat(location->directory, location->name, flags, mode);
    ledger->direct = ledger->fd >= 0 && fcntl(ledger->fd, F_SETFL, O_DIRECT) == 0;
    return ledger->fd;
}

int ledger_open_file(const struct ledger_location *location, struct ledger *ledger,
                     struct error *error)
{
    int refusal = open_file(location, O_RDWR, 0, ledger) < 0 ? errno : 0;
    if (refusal == EACCES || refusal == EROFS)
        open_file(location, O_RDONLY, 0, ledger);
    ledger->frozen = refusal == EROFS;
    bool opened = ledger->fd >= 0 && ledger_examine_opened(ledger->fd, &ledger->file) == 0;
    if (opened && S_ISREG(ledger->file.mode))
        return 0;
    if (opened || errno == ELOOP || errno == EISDIR || errno == ENXIO)
        error_set(error, ENOTSUP, "%s is not a ledger", location->name);
    else
        error_system(error, "cannot open the ledger %s", location->name);
    ledger_close(ledger);
    return -1;
}

/* One that another client removes or replaces in mid-open goes stale. */
int ledger_open(const struct ledger_location *location, struct ledger *ledger, struct error *error)
{
    for (int tries = 1; tries <= STALE_TRIES; tries++) {
        if (ledger_open_file(location, ledger, error) == 0 &&
            ledger_reread_header(ledger, error) == 0)
            return 0;
        ledger_close(ledger);
        if (error->code != ESTALE)
            break;
    }
    return -1;
}

bool ledger_borrow(const struct ledger_location *location, int fd, struct ledger *ledger)
{
    struct file_facts named;
    struct error ignored;
    int flags = fd < 0 ? -1 : fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) != O_RDWR)
        return false;
    *ledger =
        (struct ledger){.fd = fd, .writable = true, .direct = flags & O_DIRECT, .borrowed = true};
    ledger_refresh(location);
    if (ledger_examine(location->directory, location->name, AT_STATX_FORCE_SYNC, &named) == 0 &&
        ledger_examine(fd, "", AT_STATX_DONT_SYNC, &ledger->file) == 0 && named.links > 0 &&
        file_id_agrees(named.id, ledger->file.id) && ledger_reread_header(ledger, &ignored) == 0) {
        ledger->file = named;
        return true;
    }
    ledger_close(ledger);
    return false;
}

void ledger_close(struct ledger *ledger)
{
    if (ledger->borrowed)
        ledger->fd = -1;
    ledger->borrowed = false;
    sys_close(&ledger->fd);
}

/* In place of what the umask and the directory gave it. Some file systems refuse either change. A
 * group that is not the target's gets no more than others do. */
static void follow_mode(const struct ledger *ledger, const struct ledger_draft *draft)
{
    mode_t mode = (draft->mode & 0666) | 0600;
    bool group_matters = (mode >> 3 & 07) != (mode & 07);
    if (group_matters && ledger->file.group != draft->group &&
        fchown(ledger->fd, (uid_t)-1, draft->group) < 0)
        mode = (mode & 0606) | (mode & 06) << 3;
    if ((ledger->file.mode & 0777) != mode)
        (void)fchmod(ledger->fd, mode);
}

static int write_draft(struct ledger *ledger, struct ledger_draft *draft, struct error *error)
{
    _Alignas(LEDGER_PAGE) char pages[LEDGER_FIRST_NODE_PAGE + 1][LEDGER_PAGE] = {0};
    struct ledger_header *header = &draft->header;
    follow_mode(ledger, draft);
    if (header->flags & LEDGER_LOCKS && !lock_node(ledger->fd, 0))
        header->flags &= ~(uint32_t)LEDGER_LOCKS;
    header->annex.self = ledger->file.id;
    ledger_seal_header(header);
    memcpy(pages[LEDGER_HEADER_PAGE], header, sizeof *header);
    if (draft->first.state != NODE_BLANK) {
        draft->first.open_id = header->open_id;
        draft->first.annex.flags = header->flags & LEDGER_LOCKS ? NODE_LOCKS : 0;
        ledger_seal_page(&draft->first);
        memcpy(pages[LEDGER_FIRST_NODE_PAGE], &draft->first, sizeof draft->first);
    }
    bool was_direct = ledger->direct;
    if (write_pages(ledger, LEDGER_HEADER_PAGE, pages, sizeof pages, error) < 0)
        return -1;
    /* The lock went with the descriptor that was refused. */
    return was_direct == ledger->direct ? 0 : write_draft(ledger, draft, error);
}

static int pass_the_cache(struct ledger *made)
{
    if (!filesystem_of(made->fd)->caches_past_direct)
        return 0;
    int fd = sys_reopen(made->fd, O_RDWR | O_DSYNC | O_DIRECT);
    if (fd < 0)
        return -1;
    ledger_close(made);
    made->fd = fd;
    made->direct = true;
    return 0;
}

int ledger_create_file(const struct ledger_location *location, mode_t mode, struct ledger *ledger,
                       struct error *error)
{
    if (open_file(location, O_RDWR | O_CREAT | O_EXCL, mode, ledger) < 0)
        return error_system(error, "cannot make the ledger %s", location->name);
    if (pass_the_cache(ledger) == 0 && ledger_examine_opened(ledger->fd, &ledger->file) == 0)
        return 0;
    error_system(error, "cannot examine the ledger");
    ledger_close(ledger);
    unlinkat(location->directory, location->name, 0);
    return -1;
}

int ledger_create(const struct ledger_location *location, struct ledger_draft *draft,
                  struct error *error)
{
    struct ledger ledger;
    draft->lock = -1;
    if (ledger_create_file(location, (draft->mode & 0666) | 0600, &ledger, error) < 0)
        return -1;
    int result = write_draft(&ledger, draft, error);
    if (result == 0 && draft->header.flags & LEDGER_LOCKS)
        draft->lock = ledger.fd;
    else
        ledger_close(&ledger);
    if (result < 0)
        unlinkat(location->directory, location->name, 0);
    return result;
}
