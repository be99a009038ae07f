/* Finding a ledger by name. Every look first refreshes the client's view of the directory: a cached
 * "no such file" would make a pending target seem complete. */
#pragma once

#include "common/format/ledger.h"

#include <sys/types.h>

/* Where a target's ledger is or would be. */
struct ledger_location {
    int directory; /* may be O_PATH */
    char name[256];
};

/* Resolves links in `target`, which need not exist, and opens its directory. The caller closes
 * `location->directory`. `resolved` may be NULL. */
int ledger_locate(const char *target, struct ledger_location *location, char resolved[PATH_MAX],
                  struct error *error);

/* Has the client forget what it knows of the directory's names, if they may have changed. The
 * functions of this folder do it themselves. */
void ledger_refresh(const struct ledger_location *location);
/* 1 if anything has the ledger's name, 0 if nothing has, or -1 with errno set. */
int ledger_exists(const struct ledger_location *location);
/* Who owns the thing of that name. Returns 0, or -1 with errno set. */
int ledger_owner(const struct ledger_location *location, uint32_t *owner);

struct file_facts {
    struct file_id id;
    mode_t mode;
    uint32_t owner, group, links;
    uint64_t device;
    int64_t block_size;
};

/* Costs less than a stat. With "" it examines `directory` itself, which may then be any file.
 * `flags` are those of statx. Refreshes no names. Returns 0, or -1 with errno set. */
int ledger_examine(int directory, const char *name, int flags, struct file_facts *facts);
/* The same for a name that another node may just have moved or removed. Call ledger_refresh first.
 */
int ledger_examine_afresh(int directory, const char *name, struct file_facts *facts);
/* The same of a file that has just been opened by name, and not with O_PATH. */
int ledger_examine_opened(int fd, struct file_facts *facts);
/* Whether that name leads to that file. */
bool ledger_name_leads_to(int directory, const char *name, struct file_id id);
/* Reads the whole directory for a name of that file. 1 if found, 0 if not, or -1 with errno set. */
int ledger_search(int directory, struct file_id id, char name[256]);
/* The same for the first name that `matches`. */
typedef bool ledger_matcher(int directory, const char *name, uint64_t inode, const void *key);
int ledger_search_by(int directory, ledger_matcher *matches, const void *key, char name[256]);
