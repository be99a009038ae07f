/* libconfig owns the grammar. This puts bare values such as 1.5 TiB in quotes, and expands the
 * includes, for which it must step over strings and comments. That also spares libconfig 1.5 all
 * that it gets wrong: it wraps a number at 32 bits, exits on an @include of a directory, looks for
 * includes in the working directory, and accepts a comment or string that never ends. The only
 * comments in the result are marks, "#LINE FILE", that say where the lines below come from. */
#include "common/config/conf_text.h"

#include "common/base/text.h"
#include "common/config/conf_file.h"
#include "common/config/spelling.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILES = 64, MAX_DEPTH = 8 };

struct output {
    FILE *stream;
    size_t bytes_read;
    int files, includes, brackets; /* the last two: how deep in each */
    int key_line;                  /* of the '=' whose value comes next, or 0 */
    bool may_include;
    struct error *error;
};

struct input {
    const char *file, *at;
    int line;
};

static int add_file(struct output *out, const char *name, const char *source);

static int fault(struct output *out, const struct input *in, const char *text)
{
    return error_set(out->error, EINVAL, "%s:%d: %s", in->file, in->line, text);
}

static void mark(struct output *out, const struct input *in)
{
    fprintf(out->stream, "\n#%d %.*s\n", in->line, (int)strcspn(in->file, "\n"), in->file);
}

static bool starts_with(const char *at, const char *prefix)
{
    return strncmp(at, prefix, strlen(prefix)) == 0;
}

/* The end of the comment or space at `at`: `at` if there is none, NULL if it never ends. */
static const char *blank_end(const char *at)
{
    if (starts_with(at, "/*"))
        return (at = strstr(at + 2, "*/")) ? at + 2 : NULL;
    return *at == '#' || starts_with(at, "//") ? strchrnul(at, '\n') : at + spelling_space(at);
}

/* A bare value may hold spaces, as "64 MiB" does, unless another setting follows on its line. The
 * comma of "1,5G" stays in it, so that the message shows all of it. */
static const char *bare_end(const char *value)
{
    const char *at = value, *end = value, *first_word = NULL;
    while (*at == ',' ? at[1] >= '0' && at[1] <= '9' : !strchr("\n;\"})", *at)) {
        size_t space = spelling_space(at);
        bool inside_path = *value == '/' && at == end;
        if (!space && !inside_path && blank_end(at) != at)
            break;
        if (first_word && (*at == '=' || *at == ':'))
            return first_word;
        if (space && !first_word)
            first_word = end;
        at += space ? space : 1;
        end = space ? end : at;
    }
    return end;
}

static int quote_bare_value(struct output *out, struct input *in, int key_line)
{
    const char *end = bare_end(in->at), *suffix = in->at + strspn(in->at, "0123456789");
    if (*in->at == '\'' || starts_with(in->at, "\u201c") || starts_with(in->at, "\u2018"))
        return fault(out, in, "use straight double quotes: \"VALUE\"");
    if (end[strspn(end, " \t")] == '=') /* this is the next key */
        return fault(out, &(struct input){in->file, .line = key_line}, "this key has no value");
    /* L is libconfig's own mark of a 64-bit number. */
    const char *last = suffix > in->at && suffix + strspn(suffix, "L") == end ? suffix : end;
    fputc('"', out->stream);
    for (; in->at < last; in->at++)
        fprintf(out->stream, *in->at == '\\' ? "\\%c" : "%c", *in->at);
    fputc('"', out->stream);
    in->at = end;
    return 0;
}

static int include(struct output *out, struct input *in)
{
    const char *name = starts_with(in->at, "@include") ? in->at + strlen("@include") : "";
    name += strspn(name, " \t");
    int length = *name == '"' ? (int)strcspn(++name, "\"\n") : 0;
    if (length == 0 || name[length] != '"')
        return fault(out, in, "syntax error; expected @include \"FILE\"");
    if (!out->may_include)
        return fault(out, in, "@include works only in a file");
    if (++out->includes > MAX_DEPTH || ++out->files == MAX_FILES)
        return fault(out, in, "too many includes; does a file include itself?");

    const char *slash = strrchr(in->file, '/');
    int directory = slash && *name != '/' ? (int)(slash + 1 - in->file) : 0;
    char path[PATH_MAX];
    if (!text_format(path, sizeof path, "%.*s%.*s", directory, in->file, length, name))
        return fault(out, in, "the name to include is too long");
    char *source = conf_file_read(path, out->error);
    int result = source ? add_file(out, path, source)
                        : error_wrap(out->error, "%s:%d: cannot include", in->file, in->line);
    free(source);
    out->includes--;
    in->at = name + length + 1 + (name[length + 1] == ';');
    mark(out, in);
    return result;
}

static int add_token(struct output *out, struct input *in)
{
    const char *end = blank_end(in->at);
    if (!end)
        return fault(out, in, "this comment has no closing */");
    if (end > in->at) {
        for (; in->at < end; in->at++) {
            fputc(*in->at == '\n' ? '\n' : ' ', out->stream);
            in->line += *in->at == '\n';
        }
        return 0;
    }
    char c = *end++;
    int key_line = out->key_line;
    out->key_line = c == '=' || c == ':' ? in->line : 0;
    if (c == '@')
        return include(out, in);
    if (key_line && !strchr("\"{([", c))
        return quote_bare_value(out, in, key_line);
    if (strchr("{([", c) && ++out->brackets > MAX_DEPTH)
        return fault(out, in, "brackets are nested too deeply");
    if (strchr("})]", c) && --out->brackets < 0)
        return fault(out, in, "this bracket closes nothing");
    for (; c == '"' && *end != '"'; end++) {
        end += *end == '\\';
        if (*end == '\0' || *end == '\n')
            return fault(out, in, "this text has no closing quote");
    }
    end += c == '"';
    fwrite(in->at, 1, (size_t)(end - in->at), out->stream);
    in->at = end;
    return 0;
}

static int add_file(struct output *out, const char *name, const char *source)
{
    if ((out->bytes_read += strlen(source)) > CONF_MAX_BYTES)
        return error_set(out->error, EFBIG, "%s: the configuration is larger than %d KiB", name,
                         CONF_MAX_BYTES / 1024);
    struct input in = {name, source, 1};
    mark(out, &in);
    while (*in.at) {
        if (add_token(out, &in) < 0)
            return -1;
    }
    return 0;
}

char *conf_text_prepare(const char *name, const char *source, bool may_include, struct error *error)
{
    char *text = NULL;
    size_t size;
    struct output out = {open_memstream(&text, &size), .may_include = may_include, .error = error};
    int result = out.stream ? add_file(&out, name, source) : 0;
    bool whole = out.stream && !ferror(out.stream);
    if (out.stream && fclose(out.stream) == 0 && whole && text && result == 0)
        return text;
    if (result == 0)
        error_set(error, ENOMEM, "%s: out of memory", name);
    free(text);
    return NULL;
}

int conf_text_blame(const char *text, int line, struct error *error)
{
    char *file = "";
    long file_line = 0;
    for (const char *at = text; line > 1 && (at = strchr(at, '\n')); line--)
        file_line = *++at == '#' ? strtol(at + 1, &file, 10) - 1 : file_line + 1;
    file += *file == ' ';
    return error_wrap(error, "%.*s:%ld", (int)strcspn(file, "\n"), file, MAX(file_line, 1));
}
