/* Appends records to the log of an attached link. */
#pragma once

#include "common/format/log.h"
#include "common/stage/link.h"

struct writer {
    struct link *link;
    int fd; /* of the segment at the tail, or -1 */
    int64_t size, next_size;
    int64_t usable; /* of `size`: a write past the process's RLIMIT_FSIZE would kill it */
    uint64_t generation;
    union {
        struct segment_header header;
        char room[SEGMENT_HEADER_SIZE];
    } lead;
    char *mapping;
    bool may_map, asked_ahead;
    int refusal; /* why it got no segment, and for how long it will not ask again */
    int64_t refused_until_ms;
};

/* What is still to be written: runs of the file, each one run_fits_file, and their bytes in one
 * piece of memory. */
struct unwritten {
    const struct run *runs;
    int count;
    int64_t into; /* bytes of the first run that are written already */
    const char *bytes;
};

/* After this, writer_close is safe. */
void writer_init(struct writer *writer, struct link *link);
/* Logs `rest` and moves it along. After a failure it holds just what is not in the log. A refusal
 * that merely repeats the last one has no text. */
int writer_append(struct writer *writer, struct unwritten *rest, struct error *error);
/* Ends the segment at the tail, so that all of the log can be drained and freed. */
void writer_seal(struct writer *writer);
void writer_close(struct writer *writer);

/* What this process has put into logs with system calls, and so not through a mapping. */
int64_t writer_output_bytes(void);
