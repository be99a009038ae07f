/* libconfig 1.5 is not safe with text as it comes. It wraps an unquoted number at 32 bits, exits
 * the process on an @include of a directory, looks for includes in the working directory, refuses
 * a last comment with no newline, and accepts a comment or string that never ends. So one pass
 * drops the comments, puts every bare value in quotes, expands the includes and bounds the
 * nesting. libconfig then sees only names, strings and punctuation, on their original lines. */
#include "common/config/conf_text.h"

#include "common/base/text.h"
#include "common/config/conf_file.h"
#include "common/config/spelling.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pass {
    struct site_text *result;
    FILE *out;
    int out_line;
    size_t bytes_read;
    int brackets, includes; /* how deep in each */
    bool may_include;
    int key_line; /* of the '=' whose value comes next, or 0 */
    struct error *error;
};

struct cursor {
    const char *at, *file;
    int line;
};

static int add_source(struct pass *pass, const char *name, char *source);

static int fault(struct pass *pass, const struct cursor *in, const char *text)
{
    return error_set(pass->error, EINVAL, "%s:%d: %s", in->file, in->line, text);
}

static void start_stretch(struct pass *pass, const struct cursor *in)
{
    fputc('\n', pass->out);
    pass->result->stretches[pass->result->stretch_count++] =
        (struct site_stretch){++pass->out_line, in->file, in->line};
}

/* Leaves only a space and the line ends of what lies before `end`. */
static void drop_until(struct pass *pass, struct cursor *in, const char *end)
{
    fputc(' ', pass->out);
    for (; in->at < end; in->at++) {
        if (*in->at == '\n') {
            fputc('\n', pass->out);
            in->line++;
            pass->out_line++;
        }
    }
}

static bool starts_with(const char *at, const char *prefix)
{
    return strncmp(at, prefix, strlen(prefix)) == 0;
}

static bool starts_comment(const char *at)
{
    return *at == '#' || starts_with(at, "//") || starts_with(at, "/*");
}

static int drop_comment(struct pass *pass, struct cursor *in)
{
    bool block = starts_with(in->at, "/*");
    const char *end = block ? strstr(in->at + 2, "*/") : strchrnul(in->at, '\n');
    if (!end)
        return fault(pass, in, "this comment has no closing */");
    drop_until(pass, in, block ? end + 2 : end);
    return 0;
}

static int copy_string(struct pass *pass, struct cursor *in)
{
    const char *end = in->at + 1;
    for (; *end != '"'; end++) {
        end += *end == '\\';
        if (*end == '\0' || *end == '\n')
            return fault(pass, in, "this text has no closing quote");
    }
    fwrite(in->at, 1, (size_t)(++end - in->at), pass->out);
    in->at = end;
    return 0;
}

/* The comma of "1,5G" stays in the value, so that the message shows all of it. */
static bool ends_bare_value(const char *at)
{
    return *at == ',' ? at[1] < '0' || at[1] > '9' : !*at || strchr("\n;\"})", *at);
}

/* A bare value may hold spaces, as "64 MiB" does, unless another setting follows on its line. */
static size_t bare_length(const char *value)
{
    size_t length = 0, first_word = 0;
    for (size_t i = 0; !ends_bare_value(value + i);) {
        size_t space = spelling_space(value + i);
        bool inside_path = value[0] == '/' && i == length;
        if (starts_comment(value + i) && !inside_path)
            break;
        if (first_word && (value[i] == '=' || value[i] == ':'))
            return first_word;
        if (space && !first_word)
            first_word = length;
        i += space ? space : 1;
        length = space ? length : i;
    }
    return length;
}

static int quote_bare_value(struct pass *pass, struct cursor *in, int key_line)
{
    size_t length = bare_length(in->at), digits = strspn(in->at, "0123456789");
    const char *after = in->at + length + strspn(in->at + length, " \t");
    if (*in->at == '\'' || starts_with(in->at, "\u201c") || starts_with(in->at, "\u2018"))
        return fault(pass, in, "use straight double quotes: \"VALUE\"");
    if (*after == '=') { /* this is the next key */
        in->line = key_line;
        return fault(pass, in, "this key has no value");
    }
    /* libconfig's own mark of a 64-bit number. */
    bool marked = digits > 0 && digits + strspn(in->at + digits, "L") == length;
    fputc('"', pass->out);
    for (size_t i = 0; i < (marked ? digits : length); i++) {
        if (in->at[i] == '\\')
            fputc('\\', pass->out);
        fputc(in->at[i], pass->out);
    }
    fputc('"', pass->out);
    in->at += length;
    return 0;
}

static int include(struct pass *pass, struct cursor *in)
{
    const char *name = starts_with(in->at, "@include") ? in->at + strlen("@include") : "";
    name += strspn(name, " \t");
    int length = *name == '"' ? (int)strcspn(++name, "\"\n") : 0;
    if (length == 0 || name[length] != '"')
        return fault(pass, in, "syntax error; expected @include \"FILE\"");
    if (!pass->may_include)
        return fault(pass, in, "@include works only in a file");
    if (pass->includes == SITE_MAX_DEPTH || pass->result->file_count == SITE_MAX_FILES)
        return fault(pass, in, "too many includes; does a file include itself?");

    const char *slash = strrchr(in->file, '/');
    int directory = slash && *name != '/' ? (int)(slash + 1 - in->file) : 0;
    char path[PATH_MAX];
    if (!text_format(path, sizeof path, "%.*s%.*s", directory, in->file, length, name))
        return fault(pass, in, "the name to include is too long");
    char *source = site_source_read(path, pass->error);
    if (!source) {
        pass->error->code = EINVAL; /* ENOENT is kept for the main file */
        return error_wrap(pass->error, "%s:%d: cannot include", in->file, in->line);
    }
    pass->includes++;
    if (add_source(pass, path, source) < 0)
        return -1;
    pass->includes--;
    in->at = name + length + 1;
    in->at += *in->at == ';';
    start_stretch(pass, in);
    return 0;
}

static int next_token(struct pass *pass, struct cursor *in)
{
    char c = *in->at;
    if (starts_comment(in->at))
        return drop_comment(pass, in);
    if (spelling_space(in->at)) {
        drop_until(pass, in, in->at + spelling_space(in->at));
        return 0;
    }
    int key_line = pass->key_line;
    pass->key_line = c == '=' || c == ':' ? in->line : 0;
    if (c == '"')
        return copy_string(pass, in);
    if (c == '@')
        return include(pass, in);
    if (key_line && !strchr("{([", c))
        return quote_bare_value(pass, in, key_line);
    if (strchr("{([", c) && ++pass->brackets > SITE_MAX_DEPTH)
        return fault(pass, in, "brackets are nested too deeply");
    if (strchr("})]", c) && --pass->brackets < 0)
        return fault(pass, in, "this bracket closes nothing");
    fputc(*in->at++, pass->out);
    return 0;
}

/* Frees `source`. */
static int add_source(struct pass *pass, const char *name, char *source)
{
    struct cursor in = {.at = source, .line = 1};
    in.file = pass->result->files[pass->result->file_count++] = strdup(name);
    pass->bytes_read += strlen(source);
    int result = 0;
    if (!in.file)
        result = error_system(pass->error, "%s", name);
    else if (pass->bytes_read > SITE_MAX_BYTES)
        result = error_set(pass->error, EFBIG, "%s: the configuration is larger than %d KiB", name,
                           SITE_MAX_BYTES / 1024);
    else
        start_stretch(pass, &in);
    while (result == 0 && *in.at)
        result = next_token(pass, &in);
    free(source);
    return result;
}

static int prepare(struct site_text *text, const char *name, char *source, bool may_include,
                   struct error *error)
{
    if (!source)
        return -1;
    struct pass pass = {.result = text, .out_line = 1, .may_include = may_include, .error = error};
    pass.out = open_memstream(&text->text, &text->size);
    if (!pass.out) {
        free(source);
        return error_system(error, "%s", name);
    }
    int result = add_source(&pass, name, source);
    bool incomplete = ferror(pass.out);
    if ((fclose(pass.out) != 0 || incomplete || !text->text) && result == 0)
        return error_set(error, ENOMEM, "%s: out of memory", name);
    return result;
}

int site_text_from_file(struct site_text *text, const char *path, struct error *error)
{
    return prepare(text, path, site_source_read(path, error), true, error);
}

int site_text_from_memory(struct site_text *text, const char *name, const char *bytes, size_t size,
                          struct error *error)
{
    return prepare(text, name, site_source_decode(name, bytes, size, error), false, error);
}

void site_text_free(struct site_text *text)
{
    free(text->text);
    for (int i = 0; i < text->file_count; i++)
        free(text->files[i]);
}

int site_text_blame(const struct site_text *text, int line, struct error *error)
{
    const struct site_stretch *stretch = &text->stretches[text->stretch_count - 1];
    while (stretch > text->stretches && stretch->first_line > line)
        stretch--;
    return error_wrap(error, "%s:%d", stretch->file,
                      stretch->file_line + MAX(line - stretch->first_line, 0));
}
