/* What kind of text a file holds. These take UTF-8 with no byte-order mark. */
#pragma once

#include "import/import.h"

/* Whether it starts as MLIR does, after any comments. */
bool is_mlir_text(struct file file);

/* Where the MLIR starts, which may be after a few lines of something else; or the file's size. */
size_t find_mlir_text(struct file file);

/* Whether it is a TOSA graph in flatc's text, as far as its first TOSA_DETECT_SIZE bytes tell. */
bool is_tosa_text(struct file file);

/* The character at `at`, for a message that says what was found. */
struct character_text {
    char text[32];
};
struct character_text describe_character(struct file file, size_t at);

/* What a file is that people bring by mistake, and what to do about it; or NULL. This takes any. */
const char *describe_other(struct file file);
