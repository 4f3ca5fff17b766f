/* Reads labels from lines, and puts those of any form in the order of their classes. */
#include "cli/files/labels.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/files/files.h"
#include "cli/files/lines.h"

#define DIGITS "0123456789"

enum { MAX_CLASSES = 1 << 24, WORDS_OF_PROSE = 7 };

int64_t count_classes(const tosa_tensor *scores)
{
    for (int axis = scores->rank - 1; axis >= 0; axis--)
        if (scores->shape[axis] != 1)
            return scores->shape[axis];
    return 1;
}

void label_list_add(struct label_list *list, const char *number, const char *id, const char *name)
{
    strings_add(&list->numbers, number, SIZE_MAX);
    strings_add(&list->ids, id, SIZE_MAX);
    strings_add(&list->names, name, SIZE_MAX);
}

static void label_list_free(struct label_list *list)
{
    strings_free(&list->numbers);
    strings_free(&list->ids);
    strings_free(&list->names);
}

/* Lines */

/* Adds the id that starts a line, as WordNet's n01440764 and Freebase's /m/09x0r do, or else "".
 * Returns the rest of the line. */
static const char *take_id(struct strings *ids, const char *line)
{
    size_t length = strcspn(line, SEPARATORS), gap = strspn(line + length, SEPARATORS);
    bool is_id = (line[0] == 'n' && length > 3 && strspn(line + 1, DIGITS) == length - 1) ||
                 (line[0] == '/' && length > 3 && line[2] == '/');
    /* With only a number after it, it is the label, as is "/m/market" in Places365. */
    is_id &= line[length + gap + strspn(line + length + gap, DIGITS)] != '\0';
    strings_add(ids, line, is_id ? length : 0);
    return is_id ? line + length + gap : line;
}

/* Adds a line such as "7 horse", "7,horse", "7. horse", "[7] horse", "7 -> horse" or "7: 'horse',".
 */
static bool add_number_first(struct label_list *list, const char *line)
{
    line += *line && strchr("\"[(", *line);
    size_t digits = strspn(line, DIGITS);
    const char *end = line + digits;
    end += strncmp(end, ".0", 2) == 0 ? 2 : *end && strchr(".\"])", *end);
    size_t gap = strspn(end, SEPARATORS "=|");
    if (!digits || (!gap && *end))
        return false;
    end += gap;
    size_t arrow = strspn(end, "->");
    end += end[arrow] == ' ' ? arrow : 0;
    strings_add(&list->numbers, line, digits);
    end = take_id(&list->ids, end);
    add_field(&list->names, end, strlen(end));
    return true;
}

/* Adds a line such as "horse 7" or "horse,7". */
static bool add_number_last(struct label_list *list, const char *line)
{
    size_t start = strlen(line);
    while (start && isdigit((unsigned char)line[start - 1]))
        start--;
    size_t length = start;
    while (length && strchr(SEPARATORS "=", line[length - 1]))
        length--;
    if (!line[start] || !length || length == start)
        return false;
    strings_add(&list->numbers, line + start, SIZE_MAX);
    strings_add(&list->ids, "", 0);
    add_field(&list->names, line, length);
    return true;
}

/* The numbers are part of labels such as "1 star" and "2 stars", or "class 0" and "class 1". */
static bool are_one_word(const struct strings *names)
{
    size_t length = strlen(names->items[0]);
    length -= length && names->items[0][length - 1] == 's';
    for (size_t i = 1; i < names->count; i++)
        if (strncmp(names->items[i], names->items[0], length) != 0 ||
            names->items[i][length + strspn(names->items[i] + length, "es")])
            return false;
    return true;
}

/* Numbers that count classes start at 0, or else at 1 with none twice and none past the last. */
static bool are_indices(const struct strings *numbers, size_t classes)
{
    size_t most = classes ? classes : numbers->count;
    bool *seen = allocate(most + 1, sizeof *seen), fit = true;
    for (size_t i = 0; i < numbers->count; i++) {
        size_t number = (size_t)parse_whole(numbers->items[i]);
        if (number > most || seen[number])
            fit = false;
        else
            seen[number] = true;
    }
    bool found = seen[0] || (seen[1] && (fit || numbers->count != most));
    free(seen);
    return found;
}

/* Reads lines that all have a number, below any heading. */
static bool read_numbered(struct label_list *list, const struct strings *fields, size_t classes,
                          bool (*add)(struct label_list *list, const char *line))
{
    size_t headings = 0, strays = 0;
    for (size_t i = 0; i < fields->count; i++) {
        struct strings id = {0};
        if (is_filler(fields->items[i]))
            continue;
        if (!add(list, take_id(&id, fields->items[i]))) {
            ++*(list->names.count ? &strays : &headings);
        } else if (*id.items[0]) {
            free(list->ids.items[--list->ids.count]);
            list->ids.items[list->ids.count++] = need(strdup(id.items[0]));
        }
        strings_free(&id);
    }
    size_t count = list->names.count;
    /* Without this, "background", "1 star" and "2 moons" would lose their first label. */
    bool heading_is_label =
        headings && count && count + headings == classes && *list->numbers.items[0] != '0';
    bool found = count > 1 && !strays && headings < count && !heading_is_label &&
                 !are_one_word(&list->names) && are_indices(&list->numbers, classes);
    if (!found)
        label_list_free(list);
    return found;
}

static bool is_prose(const char *line)
{
    size_t words = 1;
    for (; *line; line++)
        words += *line == ' ';
    return words >= WORDS_OF_PROSE;
}

/* Drops a remark that follows the last label after a blank line. */
static void drop_remark(const char *path, struct strings *fields, size_t classes)
{
    size_t blank = 0, prose = 0;
    for (; blank < fields->count && *fields->items[blank]; blank++)
        prose += is_prose(fields->items[blank]);
    size_t start = blank;
    while (start < fields->count && !*fields->items[start])
        start++;
    if (start == fields->count || (classes ? blank != classes : blank < 2) || 2 * prose > blank ||
        *fields->items[start] == '#' || !is_prose(fields->items[start]))
        return;
    note("%s: the text from line %zu on is taken for a remark, not for labels", path, start + 1);
    while (fields->count > blank)
        free(fields->items[--fields->count]);
}

/* Whether two lines differ only in their first number, or in a plural's "s". */
static bool are_alike(const char *a, const char *b)
{
    size_t before = strcspn(a, DIGITS);
    if (strncmp(a, b, before) != 0)
        return false;
    a += before + strspn(a + before, DIGITS);
    b += before + strspn(b + before, DIGITS);
    return are_one_word(&(struct strings){2, (char *[]){(char *)a, (char *)b}});
}

/* Lines such as "2_fox" and "0_cat" may go by their numbers or by their places. Those in the order
 * of their bytes, with "10_" before "2_", are folders as PyTorch numbers them. */
static void check_order(const char *path, const struct strings *fields)
{
    bool *seen = allocate(fields->count + 1, sizeof *seen), sorted = true, alike = true;
    size_t numbered = 0, early = 0, last = 0;
    for (size_t i = 0; i < fields->count; i++) {
        const char *line = fields->items[i], *digits = strpbrk(line, DIGITS);
        sorted &= !i || strcmp(fields->items[i - 1], line) < 0;
        alike &= are_alike(fields->items[0], line);
        size_t number = digits ? strtoull(digits, NULL, 10) : SIZE_MAX;
        if (number > fields->count || seen[number])
            continue;
        seen[number] = true;
        numbered++;
        early = !early && number < last ? i : early;
        last = number;
    }
    free(seen);
    if (early && !sorted && !alike && 2 * numbered > fields->count)
        fail("%s seems to number its labels out of order, as at \"%s\"; write each line as NUMBER "
             "LABEL, or give a JSON list in the order of the classes",
             path, fields->items[early]);
}

static void read_fields(struct label_list *list, const char *path, struct strings *fields,
                        size_t classes)
{
    if (fields->count == 1 && classes > 1) {
        struct strings cells = split_cells(fields->items[0], ',');
        strings_free(fields);
        *fields = cells;
    }
    drop_remark(path, fields, classes);
    if (read_numbered(list, fields, classes, add_number_first) ||
        read_numbered(list, fields, classes, add_number_last))
        return;
    drop_filler(fields, classes);
    check_order(path, fields);
    bool titled =
        classes && fields->count == classes + 1 && rank_word(fields->items[0], NAME_TITLES) >= 0;
    for (size_t i = titled; i < fields->count; i++) {
        const char *name = take_id(&list->ids, fields->items[i]);
        strings_add(&list->numbers, "", 0);
        if (name == fields->items[i])
            strings_add(&list->names, name, SIZE_MAX);
        else
            add_field(&list->names, name, strlen(name));
    }
}

/* Order */

static struct labels take_in_order(const char *path, struct label_list *list, size_t classes)
{
    size_t count = list->names.count;
    if (count != classes && (classes || !count))
        fail("%s has %zu labels, but the output has %zu classes%s", path, count, classes,
             count + 1 == classes ? "; if class 0 is the background, add a line for it"
             : count > classes    ? "; remove any heading or background line"
                                  : "");
    strings_free(&list->numbers);
    return (struct labels){list->names, list->ids, false};
}

/* Numbers from 1 end at `classes`, or one before it if class 0 has no label. */
static struct labels take_by_number(const char *path, struct label_list *list, size_t classes)
{
    int64_t least = INT64_MAX, most = 0;
    for (size_t i = 0; i < list->numbers.count; i++) {
        int64_t number = parse_whole(list->numbers.items[i]);
        if (number < 0 || number > MAX_CLASSES)
            fail("%s: the label \"%s\" has no number of a class, though others have", path,
                 list->names.items[i]);
        least = number < least ? number : least;
        most = number > most ? number : most;
    }
    if (!classes && least == 1)
        fail("%s numbers its labels from 1, which may mean class 0 or 1; number them from 0", path);
    classes = classes ? classes : (size_t)most + 1;
    bool from_one = least == 1 && (size_t)most == classes;
    if (least > 1 || (size_t)most + !from_one != classes)
        fail("%s numbers its labels from %jd to %jd, but the output has %zu classes", path,
             (intmax_t)least, (intmax_t)most, classes);

    size_t *places = allocate(classes, sizeof *places); /* in the list, from 1 */
    for (size_t i = 0; i < list->numbers.count; i++) {
        size_t *place = &places[parse_whole(list->numbers.items[i]) - from_one];
        if (*place)
            fail("%s gives the number %s to both \"%s\" and \"%s\"", path, list->numbers.items[i],
                 list->names.items[*place - 1], list->names.items[i]);
        *place = i + 1;
    }
    struct labels labels = {.from_one = from_one};
    for (size_t i = 0; i < classes; i++) {
        strings_add(&labels.names, places[i] ? list->names.items[places[i] - 1] : "", SIZE_MAX);
        strings_add(&labels.ids, places[i] ? list->ids.items[places[i] - 1] : "", SIZE_MAX);
    }
    free(places);
    label_list_free(list);
    return labels;
}

struct labels labels_read(const char *path, size_t classes)
{
    char *text = text_read(path, NULL);
    struct strings lines = split_lines(path, text), fields = lines_to_fields(&lines);
    struct label_list list = {0};
    if (!labels_from_literal(&list, path, text) && !labels_from_items(&list, text) &&
        !labels_from_yaml(&list, path, &lines) && !labels_from_table(&list, &lines, classes))
        read_fields(&list, path, &fields, classes);
    strings_free(&fields);
    strings_free(&lines);
    free(text);
    bool numbered = false;
    for (size_t i = 0; i < list.numbers.count; i++)
        numbered |= *list.numbers.items[i] != '\0';
    return (numbered ? take_by_number : take_in_order)(path, &list, classes);
}

void labels_free(struct labels *labels)
{
    strings_free(&labels->names);
    strings_free(&labels->ids);
}
