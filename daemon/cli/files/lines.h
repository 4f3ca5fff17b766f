/* Lists and tables that people type or export: labels, and the true classes of samples. */
#pragma once

#include "cli/support.h"

#define SEPARATORS " \t,;:"

/* Whether a line starts or ends a block of Markdown, from which the text was copied. */
bool is_fence(const char *line);

/* The text's lines as they are, but for fences and blank ones at the end. It must be UTF-8. */
struct strings split_lines(const char *path, const char *text);

/* Adds a field without the space, empty cells and quotes that a spreadsheet puts around it. */
void add_field(struct strings *fields, const char *text, size_t length);

/* Each line as one field. */
struct strings lines_to_fields(const struct strings *lines);

/* Whether a line is a comment, or has nothing but space and empty cells. */
bool is_filler(const char *line);

/* Drops filler only while there are more lines than wanted, since it may also be a label. */
void drop_filler(struct strings *lines, size_t wanted);

/* The value of a whole number such as "7" or "7.0", or -1 for any other text. */
int64_t parse_whole(const char *text);

/* The text in lower case, with one space for each run of spaces, '_' and '-'; from malloc. */
char *fold_text(const char *text, size_t length);

/* Where folded text stands among words that are each between bars, as in "|id|label|"; or -1. */
int rank_word(const char *text, const char *words);

struct strings split_cells(const char *line, char delimiter);

/* The rows below a header, none of them filler. Each has at least the header's cells. */
struct table {
    struct strings header;
    size_t n_rows;
    struct strings *rows;
};

/* Finds a header of several cells, one of which is among `titles`. Without one it is all zero. */
struct table table_find(const struct strings *lines, const char *titles);

/* The column but `taken` whose title comes first among `titles`, or -1. */
int table_column(const struct table *table, const char *titles, int taken);
void table_free(struct table *table);
