/* Messages on stderr: one line, one write, with any bytes in names made printable. */
#pragma once

#include "common/base/base.h"

enum say_level { SAY_ERROR, SAY_WARN, SAY_INFO, SAY_DEBUG };

enum say_style {
    SAY_PLAIN,   /* "PROGRAM: text" */
    SAY_STAMPED, /* with the time and the pid, for a log file */
    SAY_JOURNAL, /* with the "<priority>" prefix that systemd's journal reads */
};

/* Until this is called: "spillway", SAY_WARN, SAY_PLAIN. `program` is not copied. */
void say_setup(const char *program, enum say_level level, enum say_style style);
void say_set_level(enum say_level level);

/* Safe in any thread. Keeps errno. */
void say(enum say_level level, const char *format, ...) PRINTF_LIKE(2);
/* Like say, but a text that this process has said before is dropped. */
void say_once(enum say_level level, const char *format, ...) PRINTF_LIKE(2);
/* For programs to read: printed at every level, with the priority of SAY_INFO. */
void say_record(const char *text);
