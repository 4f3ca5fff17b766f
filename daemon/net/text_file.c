#include "net/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tosa/codec.h>

#include "util/log.h"

#define MAX_SIZE (1 << 20)

/* Each returns why the file cannot be read, or NULL. */
static const char *read_bytes(const char *path, char bytes[MAX_SIZE + 1], size_t *size)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return strerror(errno);
    *size = fread(bytes, 1, MAX_SIZE + 1, stream);
    int error = ferror(stream) ? errno : 0;
    fclose(stream);
    return error ? strerror(error) : *size > MAX_SIZE ? "it is larger than 1 MiB" : NULL;
}

static const char *read_text(const char *path, char **text)
{
    size_t size = 0;
    char *bytes = malloc(MAX_SIZE + 1);
    const char *cause = bytes ? read_bytes(path, bytes, &size) : "out of memory";
    if (!cause && !(*text = tosa_text_decode(bytes, &size)))
        cause = "out of memory";
    free(bytes);
    return !cause && strlen(*text) < size ? "it holds NUL bytes; save it as UTF-8 text" : cause;
}

bool text_file_open(struct text_file *file, const char *path)
{
    *file = (struct text_file){.path = path};
    const char *cause = read_text(path, &file->text);
    if (cause) {
        log_line(LOG_ERR, "cannot read %s: %s", path, cause);
        text_file_close(file);
        return false;
    }
    /* Text pasted from a web page brings no-break spaces. */
    for (char *space = file->text; (space = strstr(space, "\xc2\xa0"));)
        space[0] = space[1] = ' ';
    file->rest = file->text;
    return true;
}

void text_file_close(struct text_file *file)
{
    free(file->text);
}

char *text_file_next(struct text_file *file)
{
    if (!*file->rest)
        return NULL;
    char *line = file->rest + strspn(file->rest, " \t"), *end = line + strcspn(line, "\r\n");
    file->rest = end + (strncmp(end, "\r\n", 2) ? *end != '\0' : 2);
    file->line++;
    while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    return line;
}
