#include "common/format/ledger.h"

#include "common/base/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

/* Leaves room for the suffix and for the claim that ledger_remove adds. */
enum { LONGEST_PLAIN_NAME = 224 };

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

void ledger_inode_name(uint64_t inode, char name[256])
{
    text_format(name, 256, ".%" PRIu64 LEDGER_INODE_SUFFIX, inode);
}

bool ledger_is_plain_name(const char *name)
{
    return fnmatch(".?*" LEDGER_SUFFIX, name, 0) == 0;
}

const char *node_state_name(enum node_state state)
{
    static const char *const names[NODE_STATE_END] = {"unknown", "open", "draining", "done",
                                                      "failed",  "held", "lost"};
    return names[state < NODE_STATE_END ? state : NODE_BLANK];
}

bool node_is_at_work(const struct ledger_page *page)
{
    return page->state == NODE_BLANK || page->state == NODE_OPEN || page->state == NODE_DRAINING;
}

/* No open returns before every node has written its page. */
bool node_owes_nothing(const struct ledger_page *page)
{
    return page->annex.flags & (page->state == NODE_OPEN ? NODE_CAUGHT_UP : NODE_UNWRITTEN);
}

void ledger_seal_header(struct ledger_header *header)
{
    stamp_seal(&header->stamp, offsetof(struct ledger_header, annex), LEDGER_HEADER_MAGIC,
               LEDGER_VERSION);
    stamp_seal(&header->annex.stamp, sizeof header->annex, LEDGER_HEADER_ANNEX_MAGIC,
               LEDGER_ANNEX_VERSION);
}

void ledger_seal_page(struct ledger_page *page)
{
    stamp_seal(&page->stamp, offsetof(struct ledger_page, annex), LEDGER_PAGE_MAGIC,
               LEDGER_VERSION);
    stamp_seal(&page->annex.stamp, sizeof page->annex, LEDGER_PAGE_ANNEX_MAGIC,
               LEDGER_ANNEX_VERSION);
    stamp_seal(&page->note.stamp, sizeof page->note, LEDGER_LEASE_NOTE_MAGIC, LEDGER_LEASE_VERSION);
}

/* A blank one says nothing. */
static enum stamp_verdict check_annex(struct stamp *annex, size_t size, uint32_t magic,
                                      uint16_t version)
{
    enum stamp_verdict verdict = stamp_check(annex, size, magic, version);
    if (verdict == STAMP_BLANK)
        memset(annex, 0, size);
    return verdict == STAMP_BLANK ? STAMP_VALID : verdict;
}

int ledger_check_header(struct ledger_header *header, struct error *error)
{
    struct header_annex *annex = &header->annex;
    enum stamp_verdict verdict = stamp_check(&header->stamp, offsetof(struct ledger_header, annex),
                                             LEDGER_HEADER_MAGIC, LEDGER_VERSION);
    unsigned version = verdict == STAMP_VALID ? annex->stamp.version : header->stamp.version;
    if (verdict == STAMP_VALID)
        verdict = check_annex(&annex->stamp, sizeof *annex, LEDGER_HEADER_ANNEX_MAGIC,
                              LEDGER_ANNEX_VERSION);
    annex->away[sizeof annex->away - 1] = annex->home[sizeof annex->home - 1] = '\0';
    header->job[sizeof header->job - 1] = '\0';
    header->name[sizeof header->name - 1] = '\0';
    header->note[sizeof header->note - 1] = '\0';
    if (verdict == STAMP_BLANK)
        return error_set(error, ENODATA, "the ledger is blank");
    if (verdict == STAMP_UNKNOWN_VERSION)
        return error_set(error, EPROTONOSUPPORT, "the ledger has the unknown version %u", version);
    if (verdict != STAMP_VALID || !header->open_id || header->nodes > LEDGER_MAX_NODES)
        return error_set(error, EBADMSG, "the ledger is damaged");
    return 0;
}

void ledger_check_page(struct ledger_page *page, uint64_t open_id)
{
    enum stamp_verdict verdict = stamp_check(&page->stamp, offsetof(struct ledger_page, annex),
                                             LEDGER_PAGE_MAGIC, LEDGER_VERSION);
    if (verdict != STAMP_VALID ||
        check_annex(&page->annex.stamp, sizeof page->annex, LEDGER_PAGE_ANNEX_MAGIC,
                    LEDGER_ANNEX_VERSION) != STAMP_VALID ||
        check_annex(&page->note.stamp, sizeof page->note, LEDGER_LEASE_NOTE_MAGIC,
                    LEDGER_LEASE_VERSION) != STAMP_VALID ||
        page->open_id != open_id || page->state >= NODE_STATE_END || page->pending_bytes < 0 ||
        page->pending_bytes > INT64_MAX / LEDGER_MAX_NODES)
        memset(page, 0, sizeof *page);
    page->annex.flags =
        verdict == STAMP_BLANK ? NODE_UNWRITTEN : page->annex.flags & ~(uint32_t)NODE_UNWRITTEN;
    page->host[sizeof page->host - 1] = '\0';
    page->text[sizeof page->text - 1] = '\0';
}

void ledger_seal_position(struct ledger_position *pointer)
{
    stamp_seal(&pointer->stamp, sizeof *pointer, LEDGER_POSITION_MAGIC, LEDGER_POSITION_VERSION);
}

int64_t ledger_position_of(const struct ledger_position *pointer, int64_t first,
                           struct error *error)
{
    enum stamp_verdict verdict = stamp_check(&pointer->stamp, sizeof *pointer,
                                             LEDGER_POSITION_MAGIC, LEDGER_POSITION_VERSION);
    if (verdict == STAMP_BLANK)
        return first;
    if (verdict != STAMP_VALID || pointer->position < 0)
        return error_set(error, EBADMSG, "its page of the ledger is damaged");
    return pointer->position;
}
