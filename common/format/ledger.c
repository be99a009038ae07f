#include "common/format/ledger.h"

#include "common/base/text.h"

#include <errno.h>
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

const char *node_state_name(enum node_state state)
{
    static const char *const names[NODE_STATE_END] = {"unknown", "open", "draining", "done",
                                                      "failed",  "held", "lost"};
    return names[state < NODE_STATE_END ? state : NODE_BLANK];
}

int ledger_check_header(struct ledger_header *header, struct error *error)
{
    enum stamp_verdict verdict =
        stamp_check(&header->stamp, sizeof *header, LEDGER_HEADER_MAGIC, LEDGER_VERSION);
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
    if (stamp_check(&page->stamp, sizeof *page, LEDGER_PAGE_MAGIC, LEDGER_VERSION) != STAMP_VALID ||
        page->open_id != open_id || page->state >= NODE_STATE_END || page->pending_bytes < 0 ||
        page->pending_bytes > INT64_MAX / LEDGER_MAX_NODES)
        memset(page, 0, sizeof *page);
    page->host[sizeof page->host - 1] = '\0';
    page->text[sizeof page->text - 1] = '\0';
}
