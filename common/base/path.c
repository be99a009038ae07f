#include "common/base/path.h"

#include "common/base/sys.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

const char *path_last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int path_open_parent(int directory, const char *path)
{
    char parent[PATH_MAX];
    text_format(parent, sizeof parent, "%.*s", (int)(path_last_name(path) - path), path);
    return openat(directory, *parent ? parent : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void path_walk(int directory, const char *path, bool follows, path_visitor *visit, void *context)
{
    char behind[PATH_MAX], name[NAME_MAX + 1];
    int parent = path_open_parent(directory, path);
    for (int links = 0; parent >= 0 && links <= MOST_LINKS; links++) {
        if (!text_copy(name, sizeof name, path_last_name(path)) || !*name ||
            !visit(parent, name, context) || !follows)
            break;
        ssize_t length = readlinkat(parent, name, behind, sizeof behind - 1);
        if (length <= 0)
            break;
        behind[length] = '\0';
        path = behind;
        int next = path_open_parent(parent, path);
        sys_close(&parent);
        parent = next;
    }
    sys_close(&parent);
}
