/* A ledger is made under its inode name, which so decides between opens that know the file by
 * different names. Its plain name is a hard link to that. */
#include "common/ledger/names.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ledger/claim.h"
#include "common/ledger/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct names {
    struct ledger_location plain, by_inode;
};

static struct names names_of(const struct ledger_target *target)
{
    struct names names = {.plain.directory = target->directory,
                          .by_inode.directory = target->directory};
    ledger_name(ledger_target_name(target), names.plain.name);
    ledger_inode_name(target->id.inode, names.by_inode.name);
    return names;
}

/* A descriptor spares the look for `from`. An NFS server that is asked twice says EEXIST of the
 * link that it made the first time. */
static int add_name(const struct ledger_location *from, const struct ledger_location *to,
                    const struct ledger_draft *draft)
{
    if ((draft->lock < 0 ? linkat(from->directory, from->name, to->directory, to->name, 0)
                         : linkat(AT_FDCWD, sys_link_to(draft->lock).text, to->directory, to->name,
                                  AT_SYMLINK_FOLLOW)) == 0)
        return 0;
    int code = errno;
    if (code == EEXIST && ledger_name_leads_to(to->directory, to->name, draft->header.annex.self))
        return 0;
    errno = code;
    return -1;
}

int ledger_make(const struct ledger_target *target, struct ledger_making *making,
                struct error *error)
{
    struct names names = names_of(target);
    if (making->by_inode) {
        text_copy(making->name, sizeof making->name, names.by_inode.name);
        if (ledger_create(&names.by_inode, &making->draft, error) < 0)
            return -1;
        if (add_name(&names.by_inode, &names.plain, &making->draft) == 0)
            return 0;
        bool taken = errno == EEXIST;
        sys_close(&making->draft.lock);
        (void)ledger_remove(&names.by_inode, making->draft.header.open_id, error);
        if (taken)
            return error_set(error, EEXIST, "the name %s is taken", names.plain.name);
    }
    text_copy(making->name, sizeof making->name, names.plain.name);
    return ledger_create(&names.plain, &making->draft, error);
}

/* A copy that has been renamed still needs the inode name, to which its pointer leads. */
static int unlink_everywhere(struct claim *claim, const struct ledger_target *target,
                             struct error *error)
{
    char name[256];
    if (claim_unlink(claim, target->directory, names_of(target).plain.name, error) < 0)
        return -1;
    return ledger_find_renamed_copy(&claim->ledger, target, name) ? 0
                                                                  : claim_unlink_all(claim, error);
}

static int put_in_place(struct claim *claim, const struct ledger_location *place,
                        struct error *error)
{
    struct ledger_header *old = &claim->ledger.header;
    old->flags |= LEDGER_SUPERSEDED;
    if (old->open_id && !ledger_is_copy(&claim->ledger) &&
        ledger_write_header(&claim->ledger, error) < 0)
        return -1;
    if (renameat(claim->file.directory, claim->file.name, place->directory, place->name) < 0)
        return error_system(error, "cannot replace the ledger %s", claim->location.name);
    *claim->file.name = '\0';
    return 0;
}

/* The new ledger has the name `has`, and gets the other one that it should have. */
static void complete_names(const struct ledger_target *target, const struct names *names,
                           const struct ledger_location *has, struct ledger_making *making)
{
    const struct ledger_location *lacks = has == &names->plain ? &names->by_inode : &names->plain;
    struct error ignored;
    bool both =
        (making->by_inode || lacks == &names->plain) &&
        (add_name(has, lacks, &making->draft) == 0 ||
         (ledger_make_room(target, &ignored) > 0 && add_name(has, lacks, &making->draft) == 0));
    if (both && !making->by_inode)
        unlinkat(target->directory, names->by_inode.name, 0);
    if (both)
        has = making->by_inode ? &names->by_inode : &names->plain;
    text_copy(making->name, sizeof making->name, has->name);
}

int ledger_replace(const struct ledger_target *target, const struct ledger_found *old,
                   struct ledger_making *making, struct error *error)
{
    struct names names = names_of(target);
    const struct ledger_location *place =
        strcmp(old->location.name, names.plain.name) ? &names.by_inode : &names.plain;
    struct claim claim;
    struct error ignored;
    int result =
        claim_take(&old->location, old->open_id, CLAIM_NAMES, &making->draft, &claim, error);
    if (result <= 0)
        return result < 0 ? -1 : error_set(error, EAGAIN, "another process has changed the ledger");
    result = put_in_place(&claim, place, error);
    if (result == 0) {
        /* A daemon takes its lock before it looks at the header. */
        making->old_is_live = lock_probe_all(claim.ledger.fd, &claim.ledger.header) != LIFE_ABSENT;
        (void)unlink_everywhere(&claim, target, &ignored);
        complete_names(target, &names, place, making);
        ledger_pointer_clear(target->path);
    } else {
        sys_close(&making->draft.lock);
    }
    (void)claim_release(&claim, &ignored);
    return result;
}

int ledger_forget(const struct ledger_target *target, const struct ledger_found *found,
                  struct error *error)
{
    struct claim claim;
    int result = claim_take(&found->location, found->open_id, CLAIM_NAMES, NULL, &claim, error);
    if (result <= 0)
        return result;
    result = unlink_everywhere(&claim, target, error);
    if (result == 0)
        ledger_pointer_clear(target->path);
    (void)claim_release(&claim, &(struct error){0});
    return result;
}

void ledger_drop_copy(const struct ledger_target *target)
{
    struct ledger_location plain = names_of(target).plain;
    struct ledger ledger;
    struct claim claim;
    struct error ignored;
    if (ledger_open(&plain, &ledger, &ignored) < 0)
        return;
    ledger_close(&ledger);
    if (!ledger_is_copy(&ledger) ||
        claim_take(&plain, ledger.header.open_id, CLAIM_NAMES, NULL, &claim, &ignored) <= 0)
        return;
    (void)unlink_everywhere(&claim, target, &ignored);
    (void)claim_release(&claim, &ignored);
}

static bool has_logs(void *context, uint32_t node, const struct ledger_page *page)
{
    (void)context, (void)node;
    return page->state != NODE_DONE && page->state != NODE_LOST;
}

/* A job that dies in a rename may leave the file in either of the ledger's directories. */
static bool may_have_file(const struct claim *claim)
{
    const struct ledger_header *header = &claim->ledger.header;
    const char *const ways[] = {".", header->annex.away, header->annex.home};
    char name[256];
    bool may = false;
    for (size_t i = 0; !may && i < COUNT_OF(ways) && *ways[i]; i++) {
        int directory =
            openat(claim->location.directory, ways[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        may = directory < 0 ? errno != ENOENT && errno != ENOTDIR
                            : ledger_search(directory, ledger_target_id(header), name) != 0;
        sys_close(&directory);
    }
    return may;
}

/* Its file was deleted, unless another program has moved it to another directory. */
static bool is_of_no_use(struct claim *claim)
{
    struct error ignored;
    return ledger_each_page(&claim->ledger, has_logs, NULL, &ignored) == 0 && !may_have_file(claim);
}

void ledger_drop_if_useless(const struct ledger_found *found)
{
    struct claim claim;
    struct error ignored;
    if (claim_take(&found->location, found->open_id, CLAIM_NAMES, NULL, &claim, &ignored) <= 0)
        return;
    if (is_of_no_use(&claim))
        (void)claim_unlink_all(&claim, &ignored);
    (void)claim_release(&claim, &ignored);
}

static int give_up_plain_name(struct claim *claim, const struct ledger_location *plain,
                              struct error *error)
{
    if (is_of_no_use(claim) && claim_unlink_all(claim, error) < 0)
        return -1;
    claim->ledger.header.flags |= LEDGER_NAMELESS;
    if (ledger_write_header(&claim->ledger, error) < 0)
        return -1;
    return claim_unlink(claim, plain->directory, plain->name, error);
}

/* Under a plain name it still speaks of a copied file. */
static int give_up_inode_name(const struct claim *claim, const struct ledger_target *target,
                              const char *name, struct error *error)
{
    char renamed[256], plain[256];
    if (ledger_find_renamed_copy(&claim->ledger, target, renamed)) {
        ledger_name(renamed, plain);
        (void)linkat(target->directory, name, target->directory, plain, 0);
    }
    return claim_unlink(claim, target->directory, name, error);
}

static int free_name(const struct ledger_target *target, const struct ledger_location *name,
                     bool plain, struct error *error)
{
    struct ledger ledger;
    struct ledger_location claimed = *name;
    struct claim claim;
    struct error ignored;
    if (ledger_open(name, &ledger, error) < 0)
        return error->code == ENOTSUP ? -1 : 0;
    ledger_close(&ledger);
    if (plain ? ledger_tie_of(&ledger, target->id) != TIE_OTHER
              : !ledger_is_stray(&ledger, target->id))
        return 0;
    ledger_inode_name(ledger.header.inode, claimed.name);
    if (!ledger_name_leads_to(claimed.directory, claimed.name, ledger.file.id))
        claimed = *name;
    int result = claim_take(&claimed, ledger.header.open_id, CLAIM_NAMES, NULL, &claim, error);
    if (result <= 0)
        return result < 0 ? -1 : 1;
    if (plain)
        result = give_up_plain_name(&claim, name, error);
    else if (ledger_is_copy(&ledger))
        result = give_up_inode_name(&claim, target, name->name, error);
    else
        result = claim_unlink_all(&claim, error);
    (void)claim_release(&claim, &ignored);
    return result < 0 ? -1 : 1;
}

int ledger_make_room(const struct ledger_target *target, struct error *error)
{
    struct names names = names_of(target);
    int first = free_name(target, &names.by_inode, false, error);
    int second = first < 0 ? -1 : free_name(target, &names.plain, true, error);
    return second < 0 ? -1 : first + second;
}
