#include "common/stage/segments.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/format/cession.h"
#include "common/ipc/folder.h"

#include <fcntl.h>
#include <stdlib.h>

void segments_init(struct segments *segments, const struct link *link)
{
    segments->link = link;
    for (int i = 0; i < SEGMENTS_OPEN; i++)
        segments->open[i].fd = -1;
}

void segments_close(struct segments *segments)
{
    for (int i = 0; i < SEGMENTS_OPEN; i++)
        sys_close(&segments->open[i].fd);
}

static int open_in(const struct segments *segments, const char *directory, const char *name)
{
    char path[PATH_MAX];
    if (!text_format(path, sizeof path, "%s/%s/%s", segments->link->client.folder, directory, name))
        return -1;
    return open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static struct segment_id id_of(const struct segments *segments, uint32_t slot, uint64_t position)
{
    return (struct segment_id){segments->link->entry, slot, log_sequence(position)};
}

ssize_t segments_read(struct segments *segments, uint32_t slot, uint64_t position,
                      const struct iovec *parts, int count)
{
    struct open_segment *segment = &segments->open[slot % SEGMENTS_OPEN];
    struct segment_id id = id_of(segments, slot, position);
    if (segment->fd < 0 || segment->id.slot != slot || segment->id.sequence != id.sequence) {
        sys_close(&segment->fd);
        *segment = (struct open_segment){id, open_in(segments, FOLDER_LOGS, segment_name(id).text)};
    }
    return segment->fd < 0 ? -1 : preadv(segment->fd, parts, count, log_offset(position));
}

int64_t segments_check_head(const struct segments *segments, uint32_t slot, uint64_t position,
                            const struct record *record, int64_t available)
{
    return record_check_head(record, available, segment_generation(id_of(segments, slot, position)),
                             log_offset(position));
}

static bool has_positions(const struct progress *progress, const uint64_t *positions,
                          uint32_t slots)
{
    bool same = progress_check(progress) == STAMP_VALID && progress->slots <= slots;
    for (uint32_t i = 0; same && i < slots; i++)
        same = positions[i] == (i < progress->slots ? progress->position[i] : 0);
    return same;
}

bool segments_have_progress(const struct segments *segments, const uint64_t *positions,
                            uint32_t slots)
{
    struct progress *progress = malloc(ENTRY_PROGRESS_ROOM);
    int fd = open_in(segments, FOLDER_FILES, entry_name(segments->link->entry).text);
    bool found = false;
    for (uint64_t copy = 0; progress && fd >= 0 && copy < 2 && !found; copy++)
        found = sys_read_at(fd, progress, ENTRY_PROGRESS_ROOM, entry_progress_at(copy)) ==
                    ENTRY_PROGRESS_ROOM &&
                has_positions(progress, positions, slots);
    sys_close(&fd);
    free(progress);
    return found;
}

bool segments_may_be_void(const struct segments *segments, struct range range)
{
    uint32_t count = segments->link->board->cessions;
    if (count == 0)
        return false;
    struct cessions *cessions = malloc(sizeof *cessions);
    int fd = open_in(segments, FOLDER_FILES, entry_name(segments->link->entry).text);
    bool may = !cessions || cessions_read(fd, count, cessions) < 0 || cessions->count != count;
    for (uint32_t i = 0; !may && i < count; i++)
        may = ranges_overlap(cessions->all[i].range, range);
    sys_close(&fd);
    free(cessions);
    return may;
}
