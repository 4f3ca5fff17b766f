/* PNG through libpng, which leaves a call that fails by longjmp. */
#include <string.h>

#include <png.h>

#include "picture/decoder.h"

struct png_reader {
    struct decoding *decoding;
    png_structp png;
    png_infop info;
    size_t offset;
    bool explained; /* the error is set already */
};

static void on_error(png_structp png, const char *message)
{
    const struct png_reader *reader = png_get_error_ptr(png);
    if (!reader->explained)
        decoding_fail(reader->decoding, TOSA_MALFORMED, "the PNG cannot be read: %s", message);
    png_longjmp(png, 1);
}

/* Unlike libjpeg's, these are never about lost pixels. */
static void on_warning(png_structp png, const char *message)
{
    (void)png;
    (void)message;
}

static void read_bytes(png_structp png, uint8_t *out, size_t size)
{
    struct png_reader *reader = png_get_io_ptr(png);
    const struct picture_file *file = &reader->decoding->file;
    if (size > file->size - reader->offset)
        reader->explained = !decoding_fail(reader->decoding, TOSA_MALFORMED,
                                           "the PNG is cut short, after %zu bytes", file->size);
    else
        reader->explained = !decoding_poll(reader->decoding);
    if (reader->explained)
        png_error(png, "");
    memcpy(out, (const uint8_t *)file->bytes + reader->offset, size);
    reader->offset += size;
}

/* libpng passes over every chunk that is not pixels, since some are compressed and may be huge. So
 * this walks them itself: each has a length, a type, its data and a checksum. */
static int find_orientation(const struct picture_file *file)
{
    const uint8_t *bytes = file->bytes;
    for (size_t at = 8, length; at + 12 <= file->size; at += 12 + length) {
        length = png_get_uint_32(bytes + at);
        if (length <= file->size - at - 12 && memcmp(bytes + at + 4, "eXIf", 4) == 0)
            return exif_orientation(bytes + at + 8, length);
    }
    return 0;
}

static bool read_picture(png_structp png, png_infop info, struct decoding *decoding)
{
    tosa_pixels *pixels = &decoding->pixels;
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* ours are checked next */
    png_read_info(png, info);
    size_t width = png_get_image_width(png, info), height = png_get_image_height(png, info);
    pixels->orientation = find_orientation(&decoding->file);
    /* libpng holds two rows of up to eight bytes a pixel, and zlib its window. */
    if (!decoding_admit(decoding, (uint32_t)width, (uint32_t)height) ||
        !decoding_reserve(decoding, 16 * width + (64 << 10)))
        return false;
    png_set_expand(png);
    png_set_strip_16(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    pixels->reduction = 1;
    pixels->channels = png_get_channels(png, info);

    size_t stride = png_get_rowbytes(png, info);
    uint8_t *data = decoding_allocate(decoding, stride * height);
    if (!data)
        return false;
    for (int pass = 0; pass < passes; pass++) {
        for (size_t y = 0; y < height; y++) {
            if (y % 16 == 15 && !decoding_poll(decoding))
                return false;
            png_read_row(png, data + y * stride, NULL);
        }
    }
    png_read_end(png, NULL);
    return true;
}

static bool read_guarded(struct png_reader *reader)
{
    if (setjmp(png_jmpbuf(reader->png)))
        return false;
    png_set_read_fn(reader->png, reader, read_bytes);
    return read_picture(reader->png, reader->info, reader->decoding);
}

bool png_decode(struct decoding *decoding)
{
    struct png_reader reader = {.decoding = decoding};
    reader.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &reader, on_error, on_warning);
    reader.info = png_create_info_struct(reader.png);
    bool ok = reader.info ? read_guarded(&reader)
                          : decoding_fail(decoding, TOSA_NO_MEMORY, "out of memory");
    png_destroy_read_struct(&reader.png, &reader.info, NULL);
    return ok;
}
