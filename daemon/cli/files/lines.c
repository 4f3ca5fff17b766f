#include "cli/files/lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MARKDOWN_RULE "|-: "

enum { MAX_TITLE_LINES = 10, MAX_DIGITS = 9 };

static bool is_blank(const char *line)
{
    return !line[strspn(line, " \t,;")];
}

bool is_fence(const char *line)
{
    return strncmp(line, "```", 3) == 0;
}

struct strings split_lines(const char *path, const char *text)
{
    struct strings lines = {0};
    size_t number = 1;
    for (const char *at = text; *at; number++) {
        size_t length = strcspn(at, "\r\n");
        json_t *check = json_stringn(at, length);
        if (!check)
            fail("%s: line %zu is not UTF-8; save the file as UTF-8", path, number);
        json_decref(check);
        if (!is_fence(at))
            strings_add(&lines, at, length);
        at += length + (at[length] == '\r' && at[length + 1] == '\n') + (at[length] != '\0');
    }
    while (lines.count && is_blank(lines.items[lines.count - 1]))
        free(lines.items[--lines.count]);
    return lines;
}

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

void add_field(struct strings *fields, const char *text, size_t length)
{
    for (; length && strchr(" \t,;", *text); length--)
        text++;
    while (length && strchr(" \t,;", text[length - 1]))
        length--;
    bool quoted = is_quoted(text, length);
    strings_add(fields, text + quoted, length - (quoted ? 2 : 0));
    char *out = fields->items[fields->count - 1];
    for (const char *at = out; quoted && (*out++ = *at); at++)
        at += *at == *text;
}

struct strings lines_to_fields(const struct strings *lines)
{
    struct strings fields = {0};
    for (size_t i = 0; i < lines->count; i++)
        add_field(&fields, lines->items[i], strlen(lines->items[i]));
    return fields;
}

bool is_filler(const char *line)
{
    return is_blank(line) || line[strspn(line, " \t")] == '#';
}

void drop_filler(struct strings *lines, size_t wanted)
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

int64_t parse_whole(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    const char *end = text + digits;
    if (*end == '.')
        end += 1 + strspn(end + 1, "0");
    return digits && digits <= MAX_DIGITS && !*end ? strtol(text, NULL, 10) : -1;
}

char *fold_text(const char *text, size_t length)
{
    char *folded = need(strndup(text, length)), *out = folded;
    for (const char *at = folded; *at; at++) {
        if (!strchr(" \t_-", *at))
            *out++ = (char)tolower((unsigned char)*at);
        else if (out > folded && out[-1] != ' ')
            *out++ = ' ';
    }
    out[out > folded && out[-1] == ' ' ? -1 : 0] = '\0';
    return folded;
}

int rank_word(const char *text, const char *words)
{
    char *folded = fold_text(text, SIZE_MAX), *barred = text_format("|%s|", folded);
    const char *found = strstr(words, barred);
    free(barred);
    free(folded);
    return found ? (int)(found - words) : -1;
}

struct strings split_cells(const char *line, char delimiter)
{
    struct strings cells = {0};
    const char *start = line;
    for (bool quoted = false;; line++) {
        if (*line == '"' && start[strspn(start, " ")] == '"')
            quoted = !quoted;
        if (*line && (quoted || *line != delimiter))
            continue;
        add_field(&cells, start, (size_t)(line - start));
        if (!*line)
            return cells;
        start = line + 1;
    }
}

int table_column(const struct table *table, const char *titles, int taken)
{
    int best = -1, best_rank = INT32_MAX;
    for (int column = 0; column < (int)table->header.count; column++) {
        int rank = rank_word(table->header.items[column], titles);
        if (column != taken && rank >= 0 && rank < best_rank) {
            best = column;
            best_rank = rank;
        }
    }
    return best;
}

/* Whether a quoted cell is open at the end of a line, given whether one was at its start. */
static bool ends_in_cell(const char *line, char delimiter, bool quoted)
{
    for (const char *at = line; *at; at++)
        if (*at == '"' && (quoted || at == line || at[-1] == delimiter || at[-1] == '"'))
            quoted = !quoted;
    return quoted;
}

/* The row that starts at `*next`, from malloc, with a space for each line end inside a cell. */
static char *join_row(size_t count, char *const lines[], size_t *next, char delimiter)
{
    char *row;
    size_t size;
    FILE *stream = need(open_memstream(&row, &size));
    bool quoted = false;
    do {
        fprintf(stream, "%s%s", quoted ? " " : "", lines[*next]);
        quoted = ends_in_cell(lines[*next], delimiter, quoted);
    } while (++*next < count && quoted);
    fclose(stream);
    return need(row);
}

static void read_rows(struct table *table, size_t count, char *const lines[], char delimiter)
{
    table->rows = allocate(count, sizeof *table->rows);
    for (size_t next = 0; next < count;) {
        char *text = join_row(count, lines, &next, delimiter);
        if (!is_filler(text) && text[strspn(text, MARKDOWN_RULE)]) {
            struct strings *row = &table->rows[table->n_rows++];
            for (*row = split_cells(text, delimiter); row->count < table->header.count;)
                strings_add(row, "", 0);
        }
        free(text);
    }
}

/* A label or a sample may be called as a column is, but a header has no number in it. */
static bool is_header(const struct table *table, const char *titles)
{
    for (size_t i = 0; i < table->header.count; i++)
        if (parse_whole(table->header.items[i]) >= 0)
            return false;
    return table->header.count > 1 && table_column(table, titles, -1) >= 0;
}

struct table table_find(const struct strings *lines, const char *titles)
{
    for (size_t i = 0; i < lines->count && i < MAX_TITLE_LINES; i++) {
        for (const char *delimiter = "\t;,|"; *delimiter; delimiter++) {
            struct table table = {.header = split_cells(lines->items[i], *delimiter)};
            size_t next = i + 1;
            while (next < lines->count && is_filler(lines->items[next]))
                next++;
            if (next < lines->count && is_header(&table, titles) &&
                (strchr(lines->items[next], *delimiter) ||
                 ends_in_cell(lines->items[next], *delimiter, false))) {
                read_rows(&table, lines->count - next, lines->items + next, *delimiter);
                if (table.n_rows)
                    return table;
            }
            table_free(&table);
        }
    }
    return (struct table){0};
}

void table_free(struct table *table)
{
    strings_free(&table->header);
    for (size_t i = 0; i < table->n_rows; i++)
        strings_free(&table->rows[i]);
    free(table->rows);
}
