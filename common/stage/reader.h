/* Reads pending bytes from all the logs of an attached link's file, while they are written and
 * drained. It asks the daemon nothing.
 *
 * For each stretch: reader_plan, then read from the target what is still wanted, then reader_paint.
 * Either may fail. If the drain has overtaken them, begin again; else only a fence can help, and
 * tells what is wrong. */
#pragma once

#include "common/stage/link.h"
#include "common/stage/wanted.h"

struct reader;

/* NULL if out of memory. */
struct reader *reader_new(const struct link *link);
/* Takes NULL. */
void reader_free(struct reader *reader);

/* Picks the pending records that have the newest of the wanted bytes, and removes those. */
bool reader_plan(struct reader *reader, struct wanted *wanted);
/* Verifies them, and copies all that they have within the same range, oldest first. */
bool reader_paint(struct reader *reader, struct range range, char *bytes);
bool reader_was_overtaken(const struct reader *reader);
/* Gives back the descriptors that these took. */
void reader_rest(struct reader *reader);
