#include "common/format/plan.h"

#include "common/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

void plan_name(uint64_t open_id, char name[256])
{
    text_format(name, 256, ".%016" PRIx64 LEDGER_SUFFIX "-plan", open_id);
}

void plan_marker_name(const char *target_name, char name[256])
{
    char ledger[256];
    ledger_name(target_name, ledger);
    text_format(name, 256, "%s-next", ledger);
}

bool plan_allows_name(const char *name)
{
    return *name && strnlen(name, 256) < 256 && !strchr(name, '/') && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0;
}

void operation_seal(struct operation *operation)
{
    stamp_seal(&operation->stamp, sizeof *operation, PLAN_MAGIC, PLAN_VERSION);
}

int operation_check(const struct operation *operation, struct error *error)
{
    enum stamp_verdict verdict =
        stamp_check(&operation->stamp, sizeof *operation, PLAN_MAGIC, PLAN_VERSION);
    if (verdict == STAMP_BLANK)
        return error_set(error, ENODATA, "the plan is blank");
    if (verdict == STAMP_UNKNOWN_VERSION)
        return error_set(error, EPROTONOSUPPORT, "the plan has the unknown version %u",
                         operation->stamp.version);
    if (verdict != STAMP_VALID || !operation->open_id || !plan_allows_name(operation->name) ||
        (operation_renames(operation) && !plan_allows_name(operation->source)))
        return error_set(error, EBADMSG, "the plan is damaged");
    return 0;
}

struct operation_text operation_describe(const struct operation *operation)
{
    struct operation_text about;
    if (operation_renames(operation))
        text_format(about.text, sizeof about.text, "the rename of %s to %s", operation->source,
                    operation->name);
    else
        text_format(about.text, sizeof about.text, "the deletion of %s", operation->name);
    return about;
}
