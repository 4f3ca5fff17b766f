#include "console/console.h"

#include <string.h>

#define TYPE_html "text/html; charset=utf-8"
#define TYPE_css "text/css; charset=utf-8"
#define TYPE_js "text/javascript; charset=utf-8"
#define TYPE_svg "image/svg+xml"
#define CONSOLE_FILE(path, extension, bytes) {path, TYPE_##extension, bytes, sizeof(bytes) - 1},

static const console_file files[] = {
#include "daemon/console/files.inc"
};

const console_file *console_find(const char *path)
{
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        if (strcmp(files[i].path, path) == 0)
            return &files[i];
    return NULL;
}
