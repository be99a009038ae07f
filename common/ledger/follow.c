/* The inode name in the file's first directory never moves: it is the one that ranks and daemons
 * on all nodes know. The plain name moves with the file, and another directory gets both names. */
#include "common/ledger/follow.h"

#include "common/base/path.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ledger/claim.h"
#include "common/ledger/names.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The way from one directory to another holds wherever a node has mounted them. "" if it is none.
 */
static int find_way(int from, int to, char *way, size_t size)
{
    char start[PATH_MAX + 1], end[PATH_MAX + 1];
    if (sys_path_of(from, start) < 0 || sys_path_of(to, end) < 0)
        return -1;
    memcpy(start + (start[1] ? strlen(start) : 0), "/", 2);
    memcpy(end + (end[1] ? strlen(end) : 0), "/", 2);
    size_t shared = 0, used = 0;
    for (size_t i = 0; start[i] && start[i] == end[i]; i++)
        shared = start[i] == '/' ? i + 1 : shared;
    for (const char *rest = start + shared; (rest = strchr(rest, '/')); rest++)
        used += used < size && text_copy(way + used, size - used, "../") ? 3 : size;
    errno = ENAMETOOLONG;
    return used < size && text_copy(way + used, size - used, end + shared) ? 0 : -1;
}

/* The plain name; and the inode name, if the file `leaves` another directory than its first. */
static int drop_other_names(struct claim *claim, bool leaves, struct error *error)
{
    const struct ledger_header *header = &claim->ledger.header;
    const char *away = header->annex.away;
    int directory =
        openat(claim->location.directory, *away ? away : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    char plain[256];
    ledger_name(header->name, plain);
    int result = header->flags & LEDGER_NAMELESS ? 0 : claim_unlink(claim, directory, plain, error);
    if (result == 0 && *away && leaves)
        result = claim_unlink(claim, directory, claim->location.name, error);
    sys_close(&directory);
    return result;
}

static bool has_inode_name(const struct claim *claim)
{
    char name[256];
    ledger_inode_name(claim->ledger.header.inode, name);
    return strcmp(name, claim->location.name) == 0;
}

static int link_into(const struct claim *claim, int directory, const char *name,
                     struct error *error)
{
    const struct ledger_location *from = &claim->location;
    if (linkat(from->directory, from->name, directory, name, 0) == 0 ||
        (errno == EEXIST && ledger_name_leads_to(directory, name, claim->ledger.file.id)))
        return 0;
    return error_system(error, "cannot give its ledger the name %s", name);
}

static int move(struct claim *claim, const struct ledger_target *target, struct error *error)
{
    struct ledger_header *header = &claim->ledger.header;
    struct header_annex annex = header->annex;
    int home = claim->location.directory;
    char plain[256];
    if (!has_inode_name(claim))
        return error_set(error, ENOTSUP, "its ledger stays under the old name");
    if (find_way(home, target->directory, annex.away, sizeof annex.away) < 0 ||
        find_way(target->directory, home, annex.home, sizeof annex.home) < 0)
        return error_system(error, "its ledger cannot follow it");
    ledger_drop_copy(target);
    (void)ledger_make_room(target, error);
    if (*annex.away && link_into(claim, target->directory, claim->location.name, error) < 0)
        return -1;
    if (drop_other_names(claim, strcmp(annex.away, header->annex.away) != 0, error) < 0)
        return -1;
    header->annex = annex;
    header->flags &= ~(uint32_t)LEDGER_NAMELESS;
    text_copy(header->name, sizeof header->name, ledger_target_name(target));
    if (ledger_write_header(&claim->ledger, error) < 0)
        return -1;
    /* It is found without the plain name, which another ledger may still need. */
    ledger_name(ledger_target_name(target), plain);
    (void)link_into(claim, target->directory, plain, error);
    return 0;
}

bool ledger_precede_rename(const struct ledger_location *ledger, int directory,
                           const char *new_path)
{
    int parent = ledger_is_plain_name(ledger->name) ? -1 : path_open_parent(directory, new_path);
    bool linked =
        parent >= 0 && linkat(ledger->directory, ledger->name, parent, ledger->name, 0) == 0;
    sys_close(&parent);
    return linked;
}

void ledger_retract_rename(const struct ledger_location *ledger, int directory,
                           const char *new_path)
{
    int parent = path_open_parent(directory, new_path);
    (void)unlinkat(parent, ledger->name, 0);
    sys_close(&parent);
}

int ledger_follow_rename(const struct ledger_location *ledger, uint64_t open_id, int directory,
                         const char *new_path, struct error *error)
{
    char last[NAME_MAX + 2];
    struct claim claim;
    int result = claim_await(ledger, open_id, CLAIM_NAMES, &claim, error);
    if (result <= 0)
        return result;
    text_format(last, sizeof last, "/%s",
                path_last_name(new_path)); /* no more of the path is used */
    struct ledger_target target = {path_open_parent(directory, new_path), last,
                                   ledger_target_id(&claim.ledger.header)};
    result = target.directory < 0 ? error_system(error, "its ledger cannot follow it")
                                  : move(&claim, &target, error);
    sys_close(&target.directory);
    (void)claim_release(&claim, &(struct error){0});
    return result;
}

/* Nodes that fence on each other need the ledger until they close the file, and so does a daemon
 * of the first release. */
static int retire(struct claim *claim, struct error *error)
{
    struct ledger_header *header = &claim->ledger.header;
    if (!has_inode_name(claim))
        return 0;
    if (header->nodes <= 1)
        return claim_unlink_all(claim, error);
    if (drop_other_names(claim, true, error) < 0)
        return -1;
    header->flags |= LEDGER_DELETED | LEDGER_NAMELESS;
    return ledger_write_header(&claim->ledger, error);
}

int ledger_follow_unlink(const struct ledger_location *ledger, uint64_t open_id,
                         struct error *error)
{
    struct claim claim;
    int result = claim_await(ledger, open_id, CLAIM_NAMES, &claim, error);
    if (result <= 0)
        return result;
    result = retire(&claim, error);
    (void)claim_release(&claim, &(struct error){0});
    return result;
}
