#include "cli/classes.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/files.h"

/* Ranking */

/* Keeps the best `depth` classes in order, by insertion. NaN comes last. */
static void rank_row(const tosa_tensor *scores, size_t first, const struct ranking *ranking,
                     struct pick picks[], double best[])
{
    for (size_t class = 0; class < ranking->classes; class ++) {
        double score = fmax(tensor_value(scores, first + class), -INFINITY);
        size_t at = class < ranking->depth ? class : ranking->depth;
        for (; at > 0 && score > best[at - 1]; at--) {
            if (at < ranking->depth) {
                picks[at] = picks[at - 1];
                best[at] = best[at - 1];
            }
        }
        if (at < ranking->depth) {
            picks[at].class = class;
            best[at] = score;
        }
    }
    for (struct pick *pick = picks; pick < picks + ranking->depth; pick++)
        describe_element(pick->score, scores, first + pick->class);
}

struct ranking rank_classes(const tosa_tensor *scores, size_t samples, size_t depth)
{
    struct ranking ranking = {.classes = 1};
    for (int axis = samples > 1; axis < scores->rank; axis++)
        ranking.classes = scores->shape[axis] > 1 ? (size_t)scores->shape[axis] : ranking.classes;
    if (ranking.classes == 1)
        fail("output \"%s\" has one value for each sample, not a score for each class; --outputs "
             "picks another tensor",
             scores->name);
    ranking.rows = tosa_tensor_count(scores) / ranking.classes;
    ranking.depth = depth < ranking.classes ? depth : ranking.classes;
    ranking.picks = allocate(ranking.rows * ranking.depth, sizeof *ranking.picks);
    double *best = allocate(ranking.depth, sizeof *best);
    for (size_t row = 0; row < ranking.rows; row++)
        rank_row(scores, row * ranking.classes, &ranking, &ranking.picks[row * ranking.depth],
                 best);
    free(best);
    return ranking;
}

/* Lines */

#define SEPARATORS " \t,;:"

/* Not so a row of quoted cells, such as "a","b". */
static bool is_quoted(const char *text, size_t length)
{
    if (length < 2 || !strchr("\"'", *text))
        return false;
    size_t at = 1;
    while (at < length - 1 && (text[at] != *text || text[at + 1] == *text))
        at += text[at] == *text ? 2 : 1;
    return at == length - 1 && text[at] == *text;
}

/* Adds a field without the space, empty cells and quotes that a spreadsheet puts around it. */
static void add_field(struct strings *fields, const char *text, size_t length)
{
    for (; length && strchr(" \t", *text); length--)
        text++;
    while (length && strchr(" \t,;", text[length - 1]))
        length--;
    bool quoted = is_quoted(text, length);
    strings_add(fields, text + quoted, length - (quoted ? 2 : 0));
    char *out = fields->items[fields->count - 1];
    for (const char *at = out; quoted && (*out++ = *at); at++)
        at += *at == *text;
}

static struct strings split_lines(const char *path, const char *text)
{
    struct strings lines = {0};
    for (const char *at = text; *at;) {
        size_t length = strcspn(at, "\r\n\x1a");
        json_t *check = json_stringn(at, length);
        if (!check)
            fail("%s: line %zu is not UTF-8; save the file as UTF-8", path, lines.count + 1);
        json_decref(check);
        add_field(&lines, at, length);
        at += length + (at[length] == '\r' && at[length + 1] == '\n') + (at[length] != '\0');
    }
    return lines;
}

/* Text from a web page has no-break spaces. */
static void flatten_spaces(char *text)
{
    for (const char *at = text; (*text = *at); at++, text++) {
        if (strncmp(at, "\u00a0", 2) == 0) {
            *text = ' ';
            at++;
        }
    }
}

/* A file's lines, or the items of a JSON list, with none blank at the end. */
static struct strings read_lines(const char *path)
{
    char *text = text_read(path, NULL);
    flatten_spaces(text);
    json_t *list = json_loads(text, 0, NULL);
    struct strings lines = json_is_array(list) ? (struct strings){0} : split_lines(path, text);
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        char *dump = need(json_dumps(item, JSON_ENCODE_ANY));
        strings_add(&lines, json_is_string(item) ? json_string_value(item) : dump, SIZE_MAX);
        free(dump);
    }
    if (json_is_object(list))
        fail("%s holds a JSON object; give a list, or a line for each item", path);
    json_decref(list);
    free(text);
    while (lines.count && !*lines.items[lines.count - 1])
        free(lines.items[--lines.count]);
    return lines;
}

static bool is_filler(const char *line)
{
    return !*line || *line == '#';
}

/* Drops blank lines and comments if there are more lines than wanted: either may also be a label.
 */
static void drop_filler(struct strings *lines, size_t wanted)
{
    for (int comments = 0; comments <= 1 && lines->count > wanted; comments++) {
        size_t kept = 0;
        for (size_t i = 0; i < lines->count; i++) {
            if (comments ? is_filler(lines->items[i]) : !*lines->items[i])
                free(lines->items[i]);
            else
                lines->items[kept++] = lines->items[i];
        }
        lines->count = kept;
    }
}

/* Labels */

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

/* Truth */

struct truth {
    const char *path;
    size_t classes, rows;
    json_t *by_label; /* a label's class, or -1 if two classes have it */
};

static json_t *index_labels(const struct strings *labels)
{
    json_t *index = need(json_object());
    for (size_t i = 0; i < labels->count; i++) {
        bool taken = json_object_get(index, labels->items[i]);
        json_object_set_new(index, labels->items[i], json_integer(taken ? -1 : (json_int_t)i));
    }
    return index;
}

static size_t find_class(const struct truth *truth, const char *text)
{
    char *end;
    double number = strtod(text, &end);
    bool is_number =
        *text && !*end && number >= 0 && number < (double)truth->classes && number == floor(number);
    json_t *labelled = json_object_get(truth->by_label, text);
    json_int_t class = labelled    ? json_integer_value(labelled)
                       : is_number ? (json_int_t)number
                                   : -1;
    if (!labelled && !is_number)
        fail("%s: \"%s\" is neither a class from 0 to %zu nor one of the --labels", truth->path,
             text, truth->classes - 1);
    if (class < 0 || (is_number && class != (json_int_t)number))
        fail("%s: \"%s\" could mean two classes; give their numbers in a .npy file", truth->path,
             text);
    return (size_t) class;
}

static void check_count(const struct truth *truth, size_t count)
{
    if (count != truth->rows)
        fail("%s has %zu classes, but there are %zu samples", truth->path, count, truth->rows);
}

static void read_array(const struct truth *truth, size_t classes[])
{
    struct contents file = contents_read(truth->path);
    tosa_array array;
    tosa_error error;
    if (!tosa_npy_read(file.bytes, file.size, &array, &error))
        fail_with(truth->path, &error);
    check_count(truth, array.size / (size_t)array.item_size);
    tosa_tensor numbers = {"truth", TOSA_INT64, 1, {(int64_t)truth->rows}, NULL};
    tosa_inputs *inputs =
        need(tosa_inputs_new(&(tosa_signature){1, .inputs = &numbers}, NULL, NULL));
    array.rank = 1;
    array.shape[0] = numbers.shape[0];
    if (!tosa_inputs_add(inputs, NULL, &array, &error))
        fail_with(truth->path, &error);
    for (size_t i = 0; i < truth->rows; i++) {
        int64_t class = ((const int64_t *)inputs->tensors[0].data)[i];
        if ((classes[i] = (size_t) class) >= truth->classes)
            fail("%s: %jd at index %zu is not a class from 0 to %zu", truth->path, (intmax_t) class,
                 i, truth->classes - 1);
    }
    tosa_inputs_free(inputs);
    contents_free(&file);
}

/* A file's name without its folder and suffix, so that a list of pictures fits their .npy files. */
static char *stem_of(const char *name, size_t length)
{
    const char *slash = memrchr(name, '/', length), *start = slash ? slash + 1 : name;
    const char *dot = memrchr(start, '.', (size_t)(name + length - start));
    return need(strndup(start, (size_t)((dot ? dot : name + length) - start)));
}

/* {stem: class} from lines such as "cat.npy 3". The name ends at the first separator after a dot.
 */
static json_t *index_lines(const char *path, const struct strings *lines)
{
    json_t *index = need(json_object());
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i], *dot = strchr(line, '.'), *from = dot ? dot : line;
        const char *end = from + strcspn(from, SEPARATORS);
        struct strings fields = {0};
        add_field(&fields, line, (size_t)(end - line));
        end += strspn(end, SEPARATORS);
        add_field(&fields, end, strlen(end));
        char *stem = stem_of(fields.items[0], strlen(fields.items[0]));
        const char *before = json_string_value(json_object_get(index, stem));
        if (dot && *end && before && strcmp(before, fields.items[1]) != 0)
            fail("%s: line %zu gives a second class to the name %s", path, i + 1, stem);
        if (*end)
            json_object_set_new(index, stem, json_string(fields.items[1]));
        free(stem);
        strings_free(&fields);
    }
    return index;
}

/* Returns false if the lines do not name the files. */
static bool read_by_name(const struct truth *truth, const struct strings *lines,
                         const struct ranking rankings[], size_t classes[])
{
    json_t *index = index_lines(truth->path, lines);
    size_t found = 0;
    for (; found < truth->rows; found++) {
        char *stem = stem_of(rankings[found].entry, strlen(rankings[found].entry));
        const char *text = json_string_value(json_object_get(index, stem));
        free(stem);
        if (!text)
            break;
        classes[found] = find_class(truth, text);
    }
    if (found && found < truth->rows)
        fail("%s has no line for %s", truth->path, rankings[found].entry);
    json_decref(index);
    return found;
}

static void note_order(const struct ranking rankings[], size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (strcmp(rankings[i - 1].entry, rankings[i].entry) > 0) {
            note("the true classes are taken in the order of the files' numbers: %s before %s",
                 rankings[i - 1].entry, rankings[i].entry);
            return;
        }
    }
}

size_t *truth_read(const char *path, const struct strings *labels, const struct ranking rankings[],
                   size_t count)
{
    struct truth truth = {path, rankings[0].classes, 0, index_labels(labels)};
    for (size_t i = 0; i < count; i++)
        truth.rows += rankings[i].rows;
    size_t *classes = allocate(truth.rows, sizeof *classes);
    bool by_name = false;
    if (has_suffix(path, ".npy")) {
        read_array(&truth, classes);
    } else {
        struct strings lines = read_lines(path);
        by_name = rankings[0].entry && truth.rows == count &&
                  read_by_name(&truth, &lines, rankings, classes);
        drop_filler(&lines, truth.rows);
        if (!by_name)
            check_count(&truth, lines.count);
        for (size_t i = 0; !by_name && i < lines.count; i++)
            classes[i] = find_class(&truth, lines.items[i]);
        strings_free(&lines);
    }
    if (!by_name)
        note_order(rankings, count);
    json_decref(truth.by_label);
    return classes;
}
