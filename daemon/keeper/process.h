/* What both keepers need to make a clean child, and to pace its restarts. */
#pragma once

#include "common/base/error.h"

/* Closes every descriptor from `first` up. */
void process_close_from(int first);
/* Opens /dev/null in the place of a closed stdin, stdout or stderr, so that no file lands there. */
int process_fill_standard_streams(struct error *error);
/* Goes to "/", so as to keep no mount busy, and makes a relative SPILLWAY_CONFIG absolute first. */
int process_leave_directory(struct error *error);

/* Gives every signal its default action, but SIGPIPE, which is ignored, and unblocks all. */
void process_reset_signals(void);
/* Blocks SIGCHLD, SIGHUP, SIGINT and SIGTERM, and returns a descriptor that delivers them. */
int process_watch_signals(struct error *error);
/* The next signal from that descriptor, or 0. Does not wait. */
int process_next_signal(int fd);

struct ending {
    char text[64];
};

/* "was killed by signal 9 (Killed)" or "exited with status 1", for a status from waitpid. */
struct ending process_ending(int status);

/* How long to wait before the next start of a daemon that lived for `lived_ms`. `strikes` counts
 * the short lives in a row. */
int64_t process_back_off(int *strikes, int64_t lived_ms);
