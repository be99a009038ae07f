#include "common/config/conf_file.h"

#include "common/base/sys.h"
#include "common/config/conf_text.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char *with_unix_lines(const char *name, const char *bytes, size_t size, struct error *error)
{
    char *text = calloc(size + 1, 1);
    if (!text) {
        error_system(error, "%s", name);
        return NULL;
    }
    size_t used = 0;
    int line = 1;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\0') {
            error_set(error, EINVAL, "%s:%d: a NUL byte; save the file as UTF-8 text", name, line);
            free(text);
            return NULL;
        }
        /* Files that were joined have a BOM in the middle. */
        if (size - i >= 3 && memcmp(bytes + i, "\ufeff", 3) == 0)
            i += 2;
        else if (bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n') {
            text[used] = (char)(bytes[i] == '\r' ? '\n' : bytes[i]);
            line += text[used++] == '\n';
        }
    }
    return text;
}

static char *from_utf16(const char *name, const char *bytes, size_t size, struct error *error)
{
    size_t room = 2 * size, converted = SIZE_MAX;
    char *utf8 = calloc(room, 1), *in = (char *)bytes, *out = utf8, *text = NULL;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter != -1) {
        if (utf8)
            converted = iconv(converter, &in, &size, &out, &room);
        iconv_close(converter);
    }
    if (converted == SIZE_MAX)
        error_set(error, EINVAL, "%s:1: unreadable UTF-16; save the file as UTF-8 text", name);
    else
        text = with_unix_lines(name, utf8, (size_t)(out - utf8), error);
    free(utf8);
    return text;
}

char *site_source_decode(const char *name, const char *bytes, size_t size, struct error *error)
{
    if (size > SITE_MAX_BYTES) {
        error_set(error, EFBIG, "%s: larger than %d KiB", name, SITE_MAX_BYTES / 1024);
        return NULL;
    }
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        return from_utf16(name, bytes, size, error);
    return with_unix_lines(name, bytes, size, error);
}

static ssize_t read_regular(const char *path, char *bytes, size_t size, struct error *error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    ssize_t got = -1;
    bool known = fd >= 0 && fstat(fd, &status) == 0;
    if (known && !S_ISREG(status.st_mode))
        error_set(error, EINVAL, "%s: %s", path,
                  S_ISDIR(status.st_mode) ? "a directory, not a file" : "not a regular file");
    else if (!known || (got = sys_read_at(fd, bytes, size, 0)) < 0)
        error_system(error, "%s", path);
    sys_close(&fd);
    return got;
}

char *site_source_read(const char *path, struct error *error)
{
    if (strcmp(path, "/dev/null") == 0)
        return site_source_decode(path, "", 0, error);
    char *bytes = malloc(SITE_MAX_BYTES + 1);
    if (!bytes) {
        error_system(error, "%s", path);
        return NULL;
    }
    ssize_t size = read_regular(path, bytes, SITE_MAX_BYTES + 1, error);
    char *text = size < 0 ? NULL : site_source_decode(path, bytes, (size_t)size, error);
    free(bytes);
    return text;
}
