#include "daemon/cli/output.h"

#include "common/base/say.h"
#include "common/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void *or_exit(void *memory)
{
    if (!memory) {
        say(SAY_ERROR, "out of memory");
        exit(EXIT_FAILED);
    }
    return memory;
}

void *grow(void *memory, size_t count, size_t size)
{
    return or_exit(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

char *copy_of(const char *text)
{
    return or_exit(strdup(text));
}

void *find_or_insert(void **tree, void *element, int (*compare)(const void *, const void *))
{
    return *(void **)or_exit(tsearch(element, tree, compare));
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
