#include "common/base/say.h"

#include "common/base/checksum.h"
#include "common/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *program_name = "spillway";
static _Atomic enum say_level threshold = SAY_WARN;
static enum say_style line_style = SAY_PLAIN;

void say_setup(const char *program, enum say_level level, enum say_style style)
{
    program_name = program;
    threshold = level;
    line_style = style;
}

void say_set_level(enum say_level level)
{
    threshold = level;
}

static bool said_before(const char *text)
{
    static _Atomic uint64_t said[256];
    uint64_t hash = checksum(text, strlen(text), 0) | 1;
    for (size_t i = 0; i < COUNT_OF(said); i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&said[i], &found, hash))
            return false;
        if (found == hash)
            return true;
    }
    return false;
}

static void write_prefix(char *line, size_t size, enum say_level level)
{
    static const int priorities[] = {3, 4, 6, 7};
    if (line_style == SAY_JOURNAL) {
        text_format(line, size, "<%d>", priorities[level]);
    } else if (line_style == SAY_STAMPED) {
        char stamp[32] = "";
        struct tm parts;
        time_t now = time(NULL);
        if (gmtime_r(&now, &parts))
            strftime(stamp, sizeof stamp, "%FT%TZ", &parts);
        text_format(line, size, "%s %s[%d]: ", stamp, program_name, getpid());
    } else {
        text_format(line, size, "%s: ", program_name);
    }
}

static void write_line(enum say_level level, const char *text)
{
    char line[4096];
    write_prefix(line, sizeof line, level);
    size_t used = strlen(line);
    text_escape(line + used, sizeof line - used - 1, text);
    used = strlen(line);
    line[used++] = '\n';
    while (write(STDERR_FILENO, line, used) < 0 && errno == EINTR)
        continue;
}

__attribute__((format(printf, 3, 0))) static void emit(enum say_level level, bool once,
                                                       const char *format, va_list arguments)
{
    if (level > threshold)
        return;
    int saved = errno;
    char text[3072];
    vsnprintf(text, sizeof text, format, arguments);
    if (!once || !said_before(text))
        write_line(level, text);
    errno = saved;
}

void say(enum say_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    emit(level, false, format, arguments);
    va_end(arguments);
}

void say_once(enum say_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    emit(level, true, format, arguments);
    va_end(arguments);
}

void say_record(const char *text)
{
    write_line(SAY_INFO, text);
}
