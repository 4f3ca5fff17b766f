#include "util/log.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/text.h"

static int level = LOG_INFO;

void log_set_level(int priority)
{
    level = priority;
}

/* systemd names the stream that it reads, since the variable outlives a redirection. */
static bool writes_to_journal(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!journal || fstat(STDERR_FILENO, &status) != 0)
        return false;
    char stream[48];
    snprintf(stream, sizeof stream, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(journal, stream) == 0;
}

void log_line(int priority, const char *format, ...)
{
    if (priority > level)
        return;
    char text[2048], line[2 * sizeof text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    const char *label = priority <= LOG_ERR       ? "error: "
                        : priority == LOG_WARNING ? "warning: "
                                                  : "";
    size_t length =
        writes_to_journal() ? sprintf(line, "<%d>", priority) : sprintf(line, "tosad: %s", label);
    length += text_escape(line + length, sizeof line - length, text);
    line[length++] = '\n';
    fwrite(line, 1, length, stderr);
}
