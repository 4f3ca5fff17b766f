/* Reads --labels. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/classes.h"
#include "cli/lines.h"

/* The label in a line such as "7 horse", "7,horse" or "7: 'horse',"; or NULL. */
static const char *after_number(const char *line, size_t *number)
{
    char *end;
    line += strspn(line, "\",;");
    *number = strtoul(line, &end, 10);
    end += strncmp(end, ".0", 2) == 0 ? 2 : *end == '.' || *end == '"';
    size_t gap = strspn(end, SEPARATORS);
    return isdigit((unsigned char)*line) && gap ? end + gap : NULL;
}

/* Reads lines that number their labels upwards from 0, below any heading. Others, such as "1 star"
 * and "2 stars", are not numbered. */
static bool read_numbered(const char *path, const struct strings *lines, size_t classes,
                          struct strings *labels)
{
    size_t last = 0, count = 0, headings = 0, number;
    for (size_t i = 0; i < lines->count; i++) {
        if (is_filler(lines->items[i]))
            continue;
        bool numbered = after_number(lines->items[i], &number);
        if (numbered ? (count ? number <= last : number != 0) : count > 0)
            return false;
        count += numbered;
        headings += !numbered;
        last = number;
    }
    if (count < 2 || headings >= count)
        return false;
    if (last + 1 != classes)
        fail("%s numbers its labels from 0 to %zu, but the output has %zu classes", path, last,
             classes);
    for (size_t i = 0; i < lines->count; i++) {
        const char *label = after_number(lines->items[i], &number);
        while (label && labels->count < number)
            strings_add(labels, "", 0);
        if (label)
            add_field(labels, label, strlen(label));
    }
    return true;
}

struct strings labels_read(const char *path, size_t classes)
{
    struct strings lines = read_lines(path), labels = {0};
    if (read_numbered(path, &lines, classes, &labels)) {
        strings_free(&lines);
        return labels;
    }
    drop_filler(&lines, classes);
    if (lines.count != classes)
        fail("%s has %zu labels, but the output has %zu classes%s", path, lines.count, classes,
             lines.count + 1 == classes ? "; if class 0 is the background, add a line for it"
             : lines.count > classes    ? "; remove any heading or background line"
                                        : "");
    return lines;
}
