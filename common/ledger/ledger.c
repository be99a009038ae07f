/* Reading and writing the pages of a ledger. */
#include "common/ledger/ledger.h"

#include "common/base/sys.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADER_MAGIC MAGIC('S', 'P', 'W', 'L')
#define BELL_MAGIC MAGIC('S', 'P', 'W', 'B')
#define PAGE_MAGIC MAGIC('S', 'P', 'W', 'N')

enum { HEADER_PAGE, BELL_PAGE, FIRST_NODE_PAGE, PAGES_AT_ONCE = 64 };

/* Leaves room for the suffix and for the claim that ledger_remove adds. */
enum { LONGEST_PLAIN_NAME = 224 };

struct bell {
    struct stamp stamp;
    uint64_t value;
};

void ledger_name(const char *target_name, char name[256])
{
    size_t length = strlen(target_name);
    if (length <= LONGEST_PLAIN_NAME) {
        text_format(name, 256, ".%s" LEDGER_SUFFIX, target_name);
        return;
    }
    /* Some file systems refuse a name that ends in the middle of a UTF-8 character. */
    int kept = LONGEST_PLAIN_NAME - 17;
    while (kept > 0 && (target_name[kept] & 0xc0) == 0x80)
        kept--;
    text_format(name, 256, ".%.*s~%016" PRIx64 LEDGER_SUFFIX, kept, target_name,
                checksum(target_name, length, 0));
}

int ledger_locate(const char *target, struct ledger_site *site, char resolved[PATH_MAX],
                  struct error *error)
{
    char path[PATH_MAX], parent[PATH_MAX];
    site->directory = -1;
    if (!realpath(target, path) && (errno != ENOENT || !text_copy(path, sizeof path, target)))
        return error_system(error, "%s", target);
    char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (slash)
        *slash = '\0';
    site->directory = open(!slash ? "." : *path ? path : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (site->directory < 0 || (resolved && sys_path_of(site->directory, parent) < 0)) {
        sys_close(&site->directory);
        return error_system(error, "%s", target);
    }
    ledger_name(name, site->name);
    if (resolved)
        text_format(resolved, PATH_MAX, "%s/%s", parent[1] ? parent : "", name);
    return 0;
}

const char *node_state_name(enum node_state state)
{
    static const char *const names[NODE_STATE_END] = {"unknown", "open", "draining", "done",
                                                      "failed",  "held", "lost"};
    return names[state < NODE_STATE_END ? state : NODE_BLANK];
}

int ledger_check_header(struct ledger_header *header, struct error *error)
{
    enum stamp_verdict verdict =
        stamp_check(&header->stamp, sizeof *header, HEADER_MAGIC, LEDGER_VERSION);
    header->job[sizeof header->job - 1] = '\0';
    header->name[sizeof header->name - 1] = '\0';
    header->note[sizeof header->note - 1] = '\0';
    if (verdict == STAMP_BLANK)
        return error_set(error, ENODATA, "the ledger is blank");
    if (verdict == STAMP_UNKNOWN_VERSION)
        return error_set(error, EPROTONOSUPPORT, "the ledger has the unknown version %u",
                         header->stamp.version);
    if (verdict != STAMP_VALID || !header->open_id || header->nodes > LEDGER_MAX_NODES)
        return error_set(error, EBADMSG, "the ledger is damaged");
    return 0;
}

void ledger_check_page(struct ledger_page *page, uint64_t open_id)
{
    if (stamp_check(&page->stamp, sizeof *page, PAGE_MAGIC, LEDGER_VERSION) != STAMP_VALID ||
        page->open_id != open_id || page->state >= NODE_STATE_END || page->pending_bytes < 0 ||
        page->pending_bytes > INT64_MAX / LEDGER_MAX_NODES)
        memset(page, 0, sizeof *page);
    page->host[sizeof page->host - 1] = '\0';
    page->text[sizeof page->text - 1] = '\0';
}

/* Some file systems accept O_DIRECT at open and refuse it later. */
static bool drop_direct(struct ledger *ledger)
{
    if (errno != EINVAL || !ledger->direct)
        return false;
    ledger->direct = false;
    return fcntl(ledger->fd, F_SETFL, 0) == 0;
}

/* Copies the first `size` bytes of each page. What lies past the end reads as zeros. */
static int read_blocks(struct ledger *ledger, uint32_t first, uint32_t count, void *blocks,
                       size_t size, struct error *error)
{
    size_t bytes = (size_t)count * LEDGER_PAGE;
    off_t offset = (off_t)first * LEDGER_PAGE;
    char *pages = aligned_alloc(LEDGER_PAGE, bytes);
    ssize_t got = -1;
    while (pages) {
        memset(pages, 0, bytes);
        if (!ledger->direct)
            posix_fadvise(ledger->fd, 0, 0, POSIX_FADV_DONTNEED);
        got = pread(ledger->fd, pages, bytes, offset);
        if (got >= 0 || (errno != EINTR && !drop_direct(ledger)))
            break;
    }
    if (got < 0)
        error_system(error, "cannot read the ledger");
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

static int write_block(struct ledger *ledger, uint32_t index, struct stamp *block, size_t size,
                       uint32_t magic, struct error *error)
{
    _Alignas(LEDGER_PAGE) char page[LEDGER_PAGE] = {0};
    stamp_seal(block, size, magic, LEDGER_VERSION);
    memcpy(page, block, size);
    return write_pages(ledger, index, page, sizeof page, error);
}

int ledger_reread_header(struct ledger *ledger, struct error *error)
{
    if (read_blocks(ledger, HEADER_PAGE, 1, &ledger->header, sizeof ledger->header, error) < 0)
        return -1;
    return ledger_check_header(&ledger->header, error);
}

int ledger_write_header(struct ledger *ledger, struct error *error)
{
    return write_block(ledger, HEADER_PAGE, &ledger->header.stamp, sizeof ledger->header,
                       HEADER_MAGIC, error);
}

int ledger_read_pages(struct ledger *ledger, uint32_t first, uint32_t count,
                      struct ledger_page *pages, struct error *error)
{
    for (uint32_t done = 0; done < count; done += PAGES_AT_ONCE)
        if (read_blocks(ledger, FIRST_NODE_PAGE + first + done, MIN(count - done, PAGES_AT_ONCE),
                        pages + done, sizeof *pages, error) < 0)
            return -1;
    for (uint32_t i = 0; i < count; i++)
        ledger_check_page(&pages[i], ledger->header.open_id);
    return 0;
}

int ledger_write_page(struct ledger *ledger, uint32_t node, struct ledger_page *page,
                      struct error *error)
{
    page->open_id = ledger->header.open_id;
    page->beat = sys_random_id();
    return write_block(ledger, FIRST_NODE_PAGE + node, &page->stamp, sizeof *page, PAGE_MAGIC,
                       error);
}

/* Any change of the value is a ring, so a torn one needs no check. */
int ledger_read_bell(struct ledger *ledger, uint64_t *value, struct error *error)
{
    struct bell bell;
    if (read_blocks(ledger, BELL_PAGE, 1, &bell, sizeof bell, error) < 0)
        return -1;
    *value = bell.value;
    return 0;
}

int ledger_ring(struct ledger *ledger, uint64_t value, struct error *error)
{
    struct bell bell = {.value = value};
    return write_block(ledger, BELL_PAGE, &bell.stamp, sizeof bell, BELL_MAGIC, error);
}

/* O_DIRECT is set afterwards: refused at a creating open, it would leave the file behind. */
static int open_file(const struct ledger_site *site, int flags, mode_t mode, struct ledger *ledger)
{
    *ledger = (struct ledger){.writable = (flags & O_ACCMODE) == O_RDWR};
    flags |= O_DSYNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    ledger->fd = openat(site->directory, site->name, flags, mode);
    ledger->direct = ledger->fd >= 0 && fcntl(ledger->fd, F_SETFL, O_DIRECT) == 0;
    return ledger->fd;
}

int ledger_open(const struct ledger_site *site, struct ledger *ledger, struct error *error)
{
    if (open_file(site, O_RDWR, 0, ledger) < 0 && (errno == EACCES || errno == EROFS))
        open_file(site, O_RDONLY, 0, ledger);
    struct stat status;
    bool opened = ledger->fd >= 0 && fstat(ledger->fd, &status) == 0;
    if (opened ? !S_ISREG(status.st_mode) : errno == ELOOP || errno == EISDIR || errno == ENXIO) {
        error_set(error, ENOTSUP, "%s is not a ledger", site->name);
    } else if (!opened) {
        error_system(error, "cannot open the ledger %s", site->name);
    } else {
        ledger->file_owner = status.st_uid;
        if (ledger_reread_header(ledger, error) == 0)
            return 0;
    }
    ledger_close(ledger);
    return -1;
}

void ledger_close(struct ledger *ledger)
{
    sys_close(&ledger->fd);
}

int ledger_create(const struct ledger_site *site, struct ledger_header *header,
                  struct ledger_page *first, mode_t mode, struct error *error)
{
    _Alignas(LEDGER_PAGE) char pages[FIRST_NODE_PAGE + 1][LEDGER_PAGE] = {0};
    stamp_seal(&header->stamp, sizeof *header, HEADER_MAGIC, LEDGER_VERSION);
    memcpy(pages[HEADER_PAGE], header, sizeof *header);
    if (first) {
        first->open_id = header->open_id;
        stamp_seal(&first->stamp, sizeof *first, PAGE_MAGIC, LEDGER_VERSION);
        memcpy(pages[FIRST_NODE_PAGE], first, sizeof *first);
    }
    struct ledger ledger;
    if (open_file(site, O_RDWR | O_CREAT | O_EXCL, mode, &ledger) < 0)
        return error_system(error, "cannot make the ledger %s", site->name);
    int result = write_pages(&ledger, HEADER_PAGE, pages, sizeof pages, error);
    if (result < 0)
        unlinkat(site->directory, site->name, 0);
    ledger_close(&ledger);
    return result;
}
