/* JPEG through libjpeg, which leaves a call that fails by longjmp. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>
/* This needs the above. */
#include <jerror.h>

#include "picture/decoder.h"

/* Each scan of a progressive file passes over the whole picture. Encoders write about ten. */
enum { MAX_SCANS = 100 };
enum { MAX_PADDING = 16, ROWS_AT_ONCE = 16 };

struct jpeg_reader {
    struct jpeg_decompress_struct jpeg; /* first, so that libjpeg's pointer is this one */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    struct decoding *decoding;
    jmp_buf failed;
};

static void on_error(j_common_ptr jpeg)
{
    struct jpeg_reader *reader = (struct jpeg_reader *)jpeg;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    int code = jpeg->err->msg_code;
    if (code == JERR_OUT_OF_MEMORY)
        decoding_fail(reader->decoding, TOSA_NO_MEMORY, "out of memory");
    else if (code == JWRN_JPEG_EOF)
        decoding_fail(reader->decoding, TOSA_MALFORMED, "the JPEG is cut short, after %zu bytes",
                      reader->decoding->file.size);
    else
        decoding_fail(reader->decoding, TOSA_MALFORMED, "the JPEG cannot be read: %s", message);
    longjmp(reader->failed, 1);
}

/* Whether the bytes that libjpeg has just passed over, before a marker, are padding: few, or all
 * alike. Other bytes are the rest of a scan whose decoding went astray. */
static bool is_padding(j_decompress_ptr jpeg)
{
    size_t count = (size_t)jpeg->err->msg_parm.i[0];
    const uint8_t *end = jpeg->src->next_input_byte;
    const uint8_t *start = ((struct jpeg_reader *)jpeg)->decoding->file.bytes;
    return count <= MAX_PADDING || (count <= (size_t)(end - start) &&
                                    memcmp(end - count + MAX_PADDING, end - count + MAX_PADDING + 1,
                                           count - MAX_PADDING - 1) == 0);
}

/* libjpeg only warns of lost data, and makes up grey in its place. So every warning is an error,
 * but for the oddities that cameras and editors write into whole files. */
static void on_message(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    bool in_header = ((j_decompress_ptr)jpeg)->input_scan_number == 0;
    bool harmless =
        code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL ||
        (code == JWRN_EXTRANEOUS_DATA && (in_header || is_padding((j_decompress_ptr)jpeg)));
    if (level < 0 && !harmless)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg)
{
    struct jpeg_reader *reader = (struct jpeg_reader *)jpeg;
    if (reader->jpeg.input_scan_number > MAX_SCANS)
        decoding_fail(reader->decoding, TOSA_TOO_LARGE,
                      "the JPEG has more than the limit of %d scans", MAX_SCANS);
    else if (decoding_poll(reader->decoding))
        return;
    longjmp(reader->failed, 1);
}

/* Reads an APP1 segment in place. libjpeg would keep a copy of each, however many there are. */
static boolean read_app1(j_decompress_ptr jpeg)
{
    static const char exif[6] = "Exif\0";
    const uint8_t *at = jpeg->src->next_input_byte;
    size_t left = jpeg->src->bytes_in_buffer,
           length = left < 2 ? SIZE_MAX : (size_t)(at[0] << 8 | at[1]);
    if (length > left)
        ERREXIT(jpeg, JWRN_JPEG_EOF);
    tosa_pixels *pixels = &((struct jpeg_reader *)jpeg)->decoding->pixels;
    size_t start = 2 + sizeof exif;
    if (length >= start && memcmp(at + 2, exif, sizeof exif) == 0 && !pixels->orientation &&
        !jpeg->input_scan_number)
        pixels->orientation = exif_orientation(at + start, length - start);
    jpeg->src->skip_input_data(jpeg, length < 2 ? 2 : (long)length);
    return TRUE;
}

/* What libjpeg allocates: its tables, a few rows of blocks, and for a file of several scans every
 * coefficient. */
static size_t working_size(j_decompress_ptr jpeg)
{
    size_t size = (64 << 10) + (size_t)jpeg->image_width * (size_t)jpeg->num_components * 64;
    for (int c = 0; jpeg_has_multiple_scans(jpeg) && c < jpeg->num_components; c++) {
        const jpeg_component_info *component = &jpeg->comp_info[c];
        size += (size_t)(component->width_in_blocks + 3) * (component->height_in_blocks + 3) *
                sizeof(JBLOCK);
    }
    return size;
}

/* In place. Files hold the inks inverted, as Photoshop writes them. */
static void cmyk_to_rgb(uint8_t *out, const uint8_t *in, size_t count)
{
    for (size_t i = 0; i < count; i++, in += 4, out += 3) {
        unsigned white = in[3];
        for (int c = 0; c < 3; c++)
            out[c] = (uint8_t)((in[c] * white + 127) / 255);
    }
}

static bool read_picture(j_decompress_ptr jpeg, struct decoding *decoding)
{
    tosa_pixels *pixels = &decoding->pixels;
    jpeg_set_marker_processor(jpeg, JPEG_APP0 + 1, read_app1);
    jpeg_mem_src(jpeg, decoding->file.bytes, decoding->file.size);
    jpeg_read_header(jpeg, TRUE);
    if (!decoding_admit(decoding, jpeg->image_width, jpeg->image_height))
        return false;
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return decoding_fail(decoding, TOSA_MALFORMED,
                             "the JPEG has %d components, so is not grey, colour or CMYK",
                             jpeg->num_components);
    while (jpeg->scale_denom < 8 && 2 * (int)jpeg->scale_denom <= pixels->reduction)
        jpeg->scale_denom *= 2;
    jpeg_calc_output_dimensions(jpeg);
    bool cmyk = jpeg->out_color_space == JCS_CMYK;
    pixels->reduction = (int)jpeg->scale_denom;
    pixels->channels = cmyk ? 3 : jpeg->output_components;

    size_t width = jpeg->output_width, stride = width * (size_t)pixels->channels;
    size_t decoded_stride = width * (size_t)jpeg->output_components;
    if (!decoding_reserve(decoding, working_size(jpeg)))
        return false;
    uint8_t *data =
        decoding_allocate(decoding, stride * jpeg->output_height + ROWS_AT_ONCE * width);
    if (!data)
        return false;
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        uint8_t *first = data + jpeg->output_scanline * stride, *rows[ROWS_AT_ONCE];
        JDIMENSION count = 0;
        for (; count < ROWS_AT_ONCE && jpeg->output_scanline + count < jpeg->output_height; count++)
            rows[count] = first + count * decoded_stride;
        count = jpeg_read_scanlines(jpeg, rows, count);
        if (cmyk)
            cmyk_to_rgb(first, first, count * width);
    }
    return jpeg_finish_decompress(jpeg);
}

static bool read_guarded(struct jpeg_reader *reader)
{
    if (setjmp(reader->failed))
        return false;
    jpeg_create_decompress(&reader->jpeg);
    reader->jpeg.progress = &reader->progress;
    return read_picture(&reader->jpeg, reader->decoding);
}

bool jpeg_decode(struct decoding *decoding)
{
    struct jpeg_reader reader = {.progress.progress_monitor = on_progress, .decoding = decoding};
    reader.jpeg.err = jpeg_std_error(&reader.errors);
    reader.errors.error_exit = on_error;
    reader.errors.emit_message = on_message;
    bool ok = read_guarded(&reader);
    jpeg_destroy_decompress(&reader.jpeg);
    return ok;
}
