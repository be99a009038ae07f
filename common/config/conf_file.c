#include "common/config/conf_file.h"

#include "common/base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The C library's. <iconv.h> may be GNU libiconv's, which renames them to need that library. */
void *iconv_open(const char *to, const char *from);
size_t iconv(void *converter, char **in, size_t *in_left, char **out, size_t *out_left);
int iconv_close(void *converter);

/* Returns the length of the result, or -1. */
static ssize_t from_utf16(char *text, size_t room, char *bytes, size_t size)
{
    void *converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return -1;
    char *end = text;
    size_t result = iconv(converter, &bytes, &size, &end, &room);
    iconv_close(converter);
    return result == SIZE_MAX ? -1 : end - text;
}

static int decode(char *text, const char *name, const char *bytes, ssize_t size,
                  struct error *error)
{
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0)) {
        if ((size = from_utf16(text, 2 * (size_t)size, (char *)bytes, (size_t)size)) < 0)
            return error_set(error, EINVAL, "%s:1: unreadable UTF-16; save the file as UTF-8 text",
                             name);
        bytes = text;
    }
    for (int i = 0, line = 1; i < size; i++) {
        if (bytes[i] == '\0')
            return error_set(error, EINVAL, "%s:%d: a NUL byte; save the file as UTF-8 text", name,
                             line);
        if (size - i >= 3 && memcmp(bytes + i, "\ufeff", 3) == 0) {
            i += 2; /* files that were joined have a BOM in the middle */
        } else if (size - i < 2 || memcmp(bytes + i, "\r\n", 2) != 0) {
            *text = (char)(bytes[i] == '\r' ? '\n' : bytes[i]);
            line += *text++ == '\n';
        }
    }
    *text = '\0';
    return 0;
}

char *conf_file_decode(const char *name, const char *bytes, size_t size, struct error *error)
{
    char *text = NULL;
    if (size > CONF_MAX_BYTES)
        error_set(error, EFBIG, "%s: larger than %d KiB", name, CONF_MAX_BYTES / 1024);
    else if (!(text = calloc(2 * size + 1, 1)))
        error_system(error, "%s", name);
    else if (decode(text, name, bytes, (ssize_t)size, error) == 0)
        return text;
    free(text);
    return NULL;
}

char *conf_file_read(const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    bool known = fd >= 0 && fstat(fd, &status) == 0;
    char *bytes = NULL, *text = NULL;
    ssize_t size;
    if (strcmp(path, "/dev/null") == 0)
        text = conf_file_decode(path, "", 0, error);
    else if (known && !S_ISREG(status.st_mode))
        error_set(error, EINVAL, "%s: %s", path,
                  S_ISDIR(status.st_mode) ? "a directory, not a file" : "not a regular file");
    else if (!known || !(bytes = malloc(CONF_MAX_BYTES + 1)) ||
             (size = sys_read_at(fd, bytes, CONF_MAX_BYTES + 1, 0)) < 0)
        error_system(error, "%s", path);
    else
        text = conf_file_decode(path, bytes, (size_t)size, error);
    sys_close(&fd);
    free(bytes);
    return text;
}
