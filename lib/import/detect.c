#include "import/detect.h"

#include <stdio.h>

#include "base/arith.h"

enum { MAX_TITLE_LINES = 8 };

static bool is_one_of(struct file file, size_t at, const char *set)
{
    return at < file.size && file.bytes[at] && strchr(set, file.bytes[at]);
}

static bool is_letter(struct file file, size_t at)
{
    int c = at < file.size ? file.bytes[at] : 0;
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '.';
}

static size_t pass(struct file file, size_t at, const char *set)
{
    while (is_one_of(file, at, set))
        at++;
    return at;
}

static size_t end_of_line(struct file file, size_t at)
{
    while (at < file.size && !is_one_of(file, at, "\r\n"))
        at++;
    return at;
}

/* Passes space, and comments that end with their lines. */
static size_t pass_space(struct file file, size_t at)
{
    while (file_has_mark(file, at = pass(file, at, " \t\r\n"), "//"))
        at = end_of_line(file, at);
    return at;
}

static bool has_any_mark(struct file file, size_t at, const char *const marks[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (file_has_mark(file, at, marks[i]))
            return true;
    return false;
}

static bool starts_mlir(struct file file, size_t at)
{
    static const char *const operations[] = {"func.func ", "\"func.func\"(", "\"builtin.module\"(",
                                             "builtin.module ", "tosa.variable @"};
    static const char *const after_module[] = {"{", "@", "attributes {"};
    static const char *const aliased[] = {"loc(",    "affine_", "dense", "array<",
                                          "tensor<", "#",       "!"};
    if (file_has_mark(file, at, "module"))
        return has_any_mark(file, pass(file, at + strlen("module"), " "), after_module,
                            COUNT_OF(after_module));
    if (!is_one_of(file, at, "#!") || !is_letter(file, at + 1))
        return has_any_mark(file, at, operations, COUNT_OF(operations));
    while (is_letter(file, ++at))
        ;
    at = pass(file, at, " ");
    return file_has_mark(file, at, "=") &&
           has_any_mark(file, pass(file, at + 1, " "), aliased, COUNT_OF(aliased));
}

bool is_mlir_text(struct file file)
{
    return starts_mlir(file, pass_space(file, 0));
}

size_t find_mlir_text(struct file file)
{
    size_t at = pass_space(file, 0);
    for (int lines = 0; lines <= MAX_TITLE_LINES; lines++) {
        if (starts_mlir(file, at))
            return at;
        at = pass_space(file, end_of_line(file, at));
    }
    return file.size;
}

/* Where the first field of that name is whose value starts with one of `openers`; or the size. */
static size_t find_field(struct file file, const char *name, const char *openers)
{
    for (size_t at = 1; at < file.size; at++) {
        if (!file_has_mark(file, at, name) || is_letter(file, at - 1))
            continue;
        size_t colon = pass(file, at + strlen(name), "\"' \t");
        if (file_has_mark(file, colon, ":") &&
            is_one_of(file, pass(file, colon + 1, " \t\r\n\xc2\xa0"), openers))
            return at;
    }
    return file.size;
}

/* Whether prose stands around the table that holds the field at `field`, as around an example. */
static bool is_quoted(struct file file, size_t field)
{
    int lines = 0, depth = 0;
    size_t at = pass_space(file, 0);
    for (; at < field && !memchr(file.bytes + at, '{', end_of_line(file, at) - at); lines++)
        at = pass_space(file, end_of_line(file, at));
    for (; at < file.size && (at < field || depth > 0); at++)
        depth += (file.bytes[at] == '{') - (file.bytes[at] == '}');
    at = pass_space(file, pass(file, at, "` \t\r\n"));
    return lines > MAX_TITLE_LINES || (at < file.size && !is_one_of(file, at, "/,]}\"'"));
}

bool is_tosa_text(struct file file)
{
    file.size = (size_t)min_int((int64_t)file.size, TOSA_DETECT_SIZE);
    size_t version = find_field(file, "_major", "0123456789"),
           blocks = find_field(file, "blocks", "[");
    bool has_contents = find_field(file, "operators", "[") < file.size ||
                        find_field(file, "tensors", "[") < file.size;
    size_t field = blocks < file.size && has_contents ? blocks : version;
    return field < file.size && memchr(file.bytes, '{', field) && !is_quoted(file, field);
}

struct character_text describe_character(struct file file, size_t at)
{
    static const struct {
        const char *mark;
        struct character_text what;
    } kinds[] = {
        {"\u00a0", {"a no-break space"}},
        {"\u2018", {"a typographic quote"}},
        {"\u201c", {"a typographic quote"}},
        {"\033[", {"a terminal's colour code"}},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (file_has_mark(file, at, kinds[i].mark))
            return kinds[i].what;
    struct character_text what;
    unsigned c = file.bytes[at];
    snprintf(what.text, sizeof what.text, c >= ' ' && c < 0x7f ? "'%c'" : "the byte 0x%02x", c);
    return what;
}

const char *describe_other(struct file file)
{
    static const struct {
        size_t at;
        const char *mark, *what;
    } kinds[] = {
        {0, "ML\xefR",
         "MLIR bytecode; write it as text, with the TFLite converter's --text or through mlir-opt"},
        {4, "FT01",
         "the weights of an ExecuTorch program; export a .pte without external constants"},
        {4, "BP08", "a bundled ExecuTorch program; use the .pte that it was made from"},
        {0, "\x03\x02\x23\x07", "a bare SPIR-V module; use the VGF file that holds it"},
        {0, "GGUF", "a model in GGUF; export it from PyTorch with ExecuTorch instead"},
        {0, "\x89HDF", "an HDF5 file; convert a Keras model to .tflite"},
        {0, "\x93NUMPY", "a tensor in a .npy file"},
        {0, "\x89PNG", "a picture"},
        {0, "\xff\xd8\xff", "a picture"},
        {0, "PK\3\4",
         "a zip archive; unpack it, or if PyTorch or Keras saved it, export the model to .pte or "
         ".tflite"},
        {0, "\x1f\x8b", "compressed with gzip"},
        {0, "\3757zXZ", "compressed with xz"},
        {0, "\x28\xb5\x2f\xfd", "compressed with zstd"},
        {257, "ustar", "a tar archive"},
        {0, "<!DOCTYPE html", "a web page; download the raw file"},
        {0, "<!doctype html", "a web page; download the raw file"},
        {0, "version https://git-lfs", "a Git LFS pointer; fetch the file with git lfs pull"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (file_has_mark(file, kinds[i].at, kinds[i].mark))
            return kinds[i].what;
    /* Protobuf's field 1, a small version, and then its field 2 or 7. */
    if (file.size > 2 && file.bytes[0] == 0x08 && file.bytes[1] > 0 && file.bytes[1] < 32 &&
        is_one_of(file, 2, "\x12\x3a"))
        return "an ONNX model; export it to .pte or .tflite, or lower it to TOSA's MLIR";
    /* A JSON header behind its length. */
    if (file_has_mark(file, 8, "{\"") && memcmp(file.bytes + 4, "\0\0\0", 4) == 0)
        return "a safetensors file, which has weights and no graph";
    return file.size ? NULL : "empty";
}
