/* What the subcommands share. They are short-lived, so any failure, that of an allocation too, ends
 * the process with a message. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include <tosa/codec.h>

/* The exit status for a failure. All are 1 unless a command follows another convention. */
extern struct failure_statuses {
    int unpredictable, refused, other;
} failure_statuses;

/* What a thread does before its failure ends the process, if anything. */
extern _Thread_local struct failure_hook {
    void (*call)(void *context);
    void *context;
} failure_hook;

__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);
_Noreturn void fail_with(const char *place, const tosa_error *error);
_Noreturn void fail_graph(const char *path, tosa_error *error); /* a damaged one is refused too */
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);

/* Returns an allocation's result if it is not NULL. */
__attribute__((returns_nonnull)) void *need(void *allocation);
void *allocate(size_t count, size_t size); /* zeroed */
void *allocate_aligned(size_t size);       /* to TOSA_ALIGNMENT, and not zeroed */
__attribute__((format(printf, 1, 2))) char *text_format(const char *format, ...);

/* A list of strings that it owns. A zeroed one is empty. */
struct strings {
    size_t count;
    char **items;
};

void strings_add(struct strings *strings, const char *text, size_t length);
void strings_free(struct strings *strings);

/* Tensors whose names and data the list owns. */
struct tensors {
    size_t count;
    tosa_tensor *items;
};

/* Tensors like the given ones, with room for data that is yet to be written. */
struct tensors tensors_like(size_t count, const tosa_tensor models[]);
void tensors_free(struct tensors *tensors);

const tosa_tensor *tensors_find(size_t count, const tosa_tensor tensors[], const char *name);

/* Each tensor's data, as a run wants it; from malloc. */
void **tensor_buffers(size_t count, const tosa_tensor tensors[]);

tosa_tensor with_open_dimensions_of_one(const tosa_tensor *tensor);

/* An element's value, exact but for the largest 64-bit integers. */
double tensor_value(const tosa_tensor *tensor, size_t index);

/* Like fprintf for a part of a line: control characters come out as '?', so that no name can drive
 * the terminal. */
__attribute__((format(printf, 2, 3))) void print_safely(FILE *stream, const char *format, ...);

/* An element in the fewest digits that are exact, and that text as JSON. */
enum { ELEMENT_TEXT_SIZE = 24 };
void describe_element(char text[ELEMENT_TEXT_SIZE], const tosa_tensor *tensor, size_t index);
json_t *element_to_json(const char *text);

/* These print the document on standard output, and free it. The first rounds reals to 7 digits. */
void print_json(json_t *document);
void print_exact_json(json_t *document);

/* Text for people, such as "[1, 3]" and "1.5 MiB": `describe_size(size).text`. */
struct words {
    char text[160];
};

struct words describe_shape(int rank, const int64_t shape[]);
struct words describe_size(size_t bytes);

json_t *shape_to_json(const tosa_tensor *tensor);

double now_ms(void);
