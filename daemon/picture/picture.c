#include "picture/picture.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "picture/decoder.h"

static bool has_at(struct picture_file file, size_t at, const char *magic)
{
    size_t length = strlen(magic);
    return file.size >= at + length && memcmp((const char *)file.bytes + at, magic, length) == 0;
}

/* Three bytes could well start a raw tensor, so the marker after them counts too: an application's
 * segment, a comment, a table or a frame. */
static bool is_jpeg(struct picture_file file)
{
    return has_at(file, 0, "\xff\xd8\xff") && file.size > 3 &&
           ((const uint8_t *)file.bytes)[3] >= 0xc0;
}

static bool is_png(struct picture_file file)
{
    return has_at(file, 0, "\x89PNG\r\n\x1a\n");
}

bool picture_detect(const void *bytes, size_t size)
{
    struct picture_file file = {bytes, size};
    return is_jpeg(file) || is_png(file);
}

/* What decoders call */

bool decoding_fail(const struct decoding *decoding, tosa_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    decoding->error->status = status;
    vsnprintf(decoding->error->message, sizeof decoding->error->message, format, arguments);
    va_end(arguments);
    return false;
}

bool decoding_admit(struct decoding *decoding, uint32_t width, uint32_t height)
{
    if ((uint64_t)width * height > decoding->max_pixels)
        return decoding_fail(decoding, TOSA_TOO_LARGE,
                             "the picture has %" PRIu32 " by %" PRIu32
                             " pixels, and the limit is %" PRIu64 " in all (--max-pixels)",
                             width, height, decoding->max_pixels);
    tosa_pixels *pixels = &decoding->pixels;
    pixels->width = (int)width;
    pixels->height = (int)height;
    pixels->channels = 3;
    return tosa_card_check_pixels(decoding->card, decoding->inputs, decoding->name, pixels,
                                  decoding->error);
}

bool decoding_reserve(const struct decoding *decoding, size_t size)
{
    return decoding->guard->reserve(decoding->guard->context, size) ||
           decoding_fail(decoding, TOSA_NO_MEMORY, "out of memory");
}

uint8_t *decoding_allocate(struct decoding *decoding, size_t size)
{
    uint8_t *data = decoding_reserve(decoding, size) ? malloc(size) : NULL;
    if (!data)
        decoding_fail(decoding, TOSA_NO_MEMORY, "out of memory");
    decoding->pixels.data = data;
    return data;
}

bool decoding_poll(const struct decoding *decoding)
{
    return !decoding->guard->cancelled(decoding->guard->context) ||
           decoding_fail(decoding, TOSA_CANCELLED, "the work was cancelled");
}

/* A guard in front of the caller's, which is asked only for what passes the peak so far: each
 * picture uses the memory that the last one gave back. */
struct peak {
    tosa_guard outer;
    size_t used, granted;
};

static bool peak_reserve(void *context, size_t size)
{
    struct peak *peak = context;
    size_t spare = peak->granted - peak->used;
    if (size > spare) {
        if (peak->outer.reserve && !peak->outer.reserve(peak->outer.context, size - spare))
            return false;
        peak->granted += size - spare;
    }
    peak->used += size;
    return true;
}

static bool peak_cancelled(void *context)
{
    const struct peak *peak = context;
    return peak->outer.cancelled && peak->outer.cancelled(peak->outer.context);
}

static bool decode(struct decoding *decoding)
{
    static const struct {
        size_t at;
        const char *magic, *name;
    } others[] = {{8, "WEBP", "WebP"},    {0, "GIF8", "GIF"},      {0, "BM", "BMP"},
                  {0, "II*", "TIFF"},     {4, "ftypavif", "AVIF"}, {4, "ftyphei", "HEIC"},
                  {4, "ftypmif1", "HEIC"}};
    if (is_jpeg(decoding->file))
        return jpeg_decode(decoding);
    if (is_png(decoding->file))
        return png_decode(decoding);
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (has_at(decoding->file, others[i].at, others[i].magic))
            return decoding_fail(decoding, TOSA_MALFORMED,
                                 "the picture is %s; save it as JPEG or PNG", others[i].name);
    return decoding_fail(decoding, TOSA_MALFORMED, "the picture is %s",
                         decoding->file.size ? "neither a JPEG nor a PNG" : "empty");
}

bool picture_add(const tosa_card *card, tosa_inputs *inputs, const char *name, size_t count,
                 const struct picture_file files[], uint64_t max_pixels, const tosa_guard *guard,
                 tosa_error *error)
{
    struct peak peak = {.outer = guard ? *guard : (tosa_guard){0}};
    tosa_guard own = {peak_cancelled, peak_reserve, &peak};
    size_t held = tosa_inputs_size(inputs);
    struct decoding blank = {.guard = &own,
                             .error = error ? error : &(tosa_error){0},
                             .card = card,
                             .inputs = inputs,
                             .name = name,
                             .max_pixels = max_pixels};
    for (size_t i = 0; i < count; i++) {
        struct decoding decoding = blank;
        decoding.file = files[i];
        bool decoded = decoding_poll(&decoding) && decode(&decoding);
        bool added = decoded && tosa_card_add_pixels(card, inputs, name, &decoding.pixels, i, count,
                                                     &own, error);
        free((void *)decoding.pixels.data);
        if (!decoded && count > 1) {
            tosa_error cause = *blank.error;
            return decoding_fail(&blank, cause.status, "sample %zu: %s", i, cause.message);
        }
        if (!added)
            return false;
        peak.used = tosa_inputs_size(inputs) - held;
    }
    return count || decoding_fail(&blank, TOSA_BAD_INPUT, "no picture is given");
}
