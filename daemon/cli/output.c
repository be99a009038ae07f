#include "daemon/cli/output.h"

#include "common/base/say.h"
#include "common/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

void *grow(void *memory, size_t count, size_t size)
{
    void *larger = reallocarray(memory, MAX(count, 1), MAX(size, 1));
    if (!larger) {
        say(SAY_ERROR, "out of memory");
        exit(EXIT_FAILED);
    }
    return larger;
}

static void *allocate(size_t size)
{
    return grow(NULL, 1, size);
}

void output_setup(void)
{
    json_set_alloc_funcs(allocate, free);
}

bool output_flush(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    say_once(SAY_ERROR, "cannot write to standard output");
    return false;
}

struct long_text escaped(const char *bytes)
{
    struct long_text out;
    text_escape(out.text, sizeof out.text, bytes);
    return out;
}

struct long_text quoted(const char *bytes)
{
    struct long_text plain = escaped(bytes), out;
    bool needed = false;
    for (const char *at = plain.text; *at; at++)
        needed |= !isalnum((unsigned char)*at) && !strchr("/._-+:=,@%", *at);
    if (!needed)
        return plain;
    /* Within $'...' the shell turns \xNN back into the byte. */
    bool coded = strstr(plain.text, "\\x");
    char *to = stpcpy(out.text, coded ? "$'" : "'");
    for (const char *at = plain.text; *at && to + 8 < out.text + sizeof out.text; at++) {
        if (*at == '\'')
            to = stpcpy(to, coded ? "\\'" : "'\\''");
        else if (coded && *at == '\\' && at[1] != 'x')
            to = stpcpy(to, "\\\\");
        else
            *to++ = *at;
    }
    stpcpy(to, "'");
    return out;
}

int path_absolute(const char *name, char path[PATH_MAX], struct error *error)
{
    char here[PATH_MAX] = "";
    if (*name != '/' && !getcwd(here, sizeof here))
        return error_system(error, "cannot find the working directory");
    if (!text_format(path, PATH_MAX, "%s%s%s", here, *here && here[1] ? "/" : "", name))
        return error_set(error, ENAMETOOLONG, "the name is too long: %s", name);
    return 0;
}

const char *field_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

int64_t field_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_real(value)) {
        double real = json_real_value(value);
        return real <= 0 ? 0 : real >= (double)NUMBER_MAX ? NUMBER_MAX : (int64_t)real;
    }
    int64_t number = json_integer_value(value);
    return MAX(0, MIN(number, NUMBER_MAX));
}

bool field_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

bool field_is(const json_t *object, const char *key, const char *text)
{
    return !strcmp(field_text(object, key), text);
}

void set_text(json_t *object, const char *key, const char *bytes)
{
    json_object_set_new(object, key, json_string(escaped(bytes).text));
}

void set_number(json_t *object, const char *key, int64_t number)
{
    json_object_set_new(object, key, json_integer(number));
}

void print_json(const json_t *value, bool one_line)
{
    /* A failure shows in ferror(stdout), which output_flush reads. */
    json_dumpf(value, stdout, one_line ? JSON_COMPACT : JSON_INDENT(2));
    putchar('\n');
}

bool is_terminal(int fd)
{
    const char *kind = getenv("TERM");
    return isatty(fd) && !(kind && !strcmp(kind, "dumb"));
}

int terminal_columns(int fd)
{
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}
