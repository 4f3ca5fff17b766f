/* Small files that an operator writes by hand. */
#pragma once

#include <stdbool.h>

struct text_file {
    const char *path;
    char *text;
    char *rest;
    int line; /* the number of the last one read */
};

/* Reads a whole file, or logs why it cannot. */
bool text_file_open(struct text_file *file, const char *path);
void text_file_close(struct text_file *file);

/* The next line with the white space at its ends removed, or NULL. It lasts until the close. */
char *text_file_next(struct text_file *file);
