#include "kernels/layer/band.h"

#include <assert.h>

#include "kernels/tensor/lanes.h"

/* The length of even parts of at most about `most`, whose count is a multiple of `parts`. */
static size_t part_length(size_t extent, size_t most, size_t step, size_t parts)
{
    size_t length = divide_up(extent, round_up(divide_up(extent, most), parts));
    return min_int(length >= 2 * step || step <= 4 ? (size_t)round_up(length, step) : length,
                   extent);
}

/* A band is at least as large as its halo where it may be, so that staging reads nothing more than
 * twice along each axis. */
struct bands plan_bands(size_t images, const size_t extent[2], struct band_limits limits)
{
    size_t height = extent[0], width = extent[1], most = max_int(limits.most, 1);
    size_t roomy = clamp_int(max_int(limits.roomy, limits.fit), 1, most), columns = width;
    size_t rows = clamp_int(max_int(min_int(limits.fit, most) / width, limits.halo[0]), 1, height);
    if (rows * width > roomy) {
        size_t narrowest = min_int(max_int(2 * limits.step[1], limits.halo[1]), width);
        rows = clamp_int(min_int(4 * limits.halo[0], most / narrowest), 1, height);
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): there is at least one row */
        columns = clamp_int(max_int(roomy / rows, narrowest), 1, most / rows);
    }
    assert(rows && columns);
    size_t parts = images < limits.parts ? limits.parts : 1;
    bool across = height < parts && width >= 2 * parts * limits.step[1];
    rows = part_length(height, rows, limits.step[0], across ? 1 : parts);
    columns = part_length(width, columns, limits.step[1], across ? parts : 1);
    struct bands bands = {{height, width}, rows, columns, divide_up(width, columns)};
    bands.per_image = divide_up(height, rows) * bands.across;
    bands.count = images * bands.per_image;
    return bands;
}

struct stage plan_stage(const struct layer_spec *spec, enum conversion conversion, size_t phases,
                        size_t width)
{
    const struct window *window = &spec->window;
    size_t in_size = tosa_dtype_size(spec->input_dtype);
    size_t size = in_size * conversion_growth(conversion);
    struct stage stage = {
        .conversion = conversion,
        .in = {window->in[0], window->in[1]},
        .pad = {window->pad[0], window->pad[1]},
        .in_pixel = window->channels * in_size,
        .in_row = window->row_pitch * in_size,
        .in_image = window->image_pitch * in_size,
        .in_size = window->batch * window->image_pitch * in_size,
        .phases = phases,
        .width = width,
        .pixel = window->channels * size,
        .pitch = phases * width * window->channels * size,
    };
    uint32_t zero = (uint32_t)staged_zero(spec, conversion);
    stage.padding = (int32_t)(size == 1 ? (zero & 0xff) * 0x01010101 : (zero & 0xffff) * 0x10001);
    return stage;
}

/* These two write whole vectors, and so past their end: a row is staged from left to right. */
INLINE char *fill(char *to, size_t size, int32_t padding)
{
    for (size_t i = 0; i < size; i += VECTOR_BYTES)
        store(to + i, splat(padding));
    return to + size;
}

INLINE vi32 convert_vector(enum conversion conversion, const void *from)
{
    switch (conversion) {
    case OFFSET_BYTES:
        return (vi32)((vu8)load(from) ^ 0x80);
    case WIDEN_BYTES:
        return (vi32)load_widened(from);
    case WIDEN_FP16:
        return load_lanes(TOSA_FP16, from);
    case WIDEN_BF16:
        return load_lanes(TOSA_BF16, from);
    case HIGH_BYTES:
        return (vi32)((vi16)load(from) >> 8);
    case LOW_BYTES:
        return (vi32)((vi16)load(from) & 0xff);
    default:
        return load(from);
    }
}

/* Converts `size` bytes, of the `readable` that follow `from`: SIZE_MAX if surely enough do. */
INLINE char *convert(enum conversion conversion, char *to, const char *from, size_t size,
                     size_t readable)
{
    size_t growth = conversion_growth(conversion), step = VECTOR_BYTES / growth;
    size_t whole = readable == SIZE_MAX || size + step <= readable ? size : size / step * step;
    for (size_t i = 0; i < whole; i += step)
        store(to + i * growth, convert_vector(conversion, from + i));
    if (whole < size) {
        vi32 rest = load_some(from + whole, size - whole);
        store(to + whole * growth, convert_vector(conversion, &rest));
    }
    return to + size * growth;
}

/* The pixels of one plane that lie in the image: from `first` up to `end`. */
struct inside {
    size_t first, end;
};

/* For the plane that begins at column `x` of the padded image. */
static struct inside find_inside(const struct stage *stage, size_t x)
{
    int64_t left = (int64_t)(stage->pad[1] - x), phases = (int64_t)stage->phases;
    size_t end = min_int(divide_up(max_int(left + (int64_t)stage->in[1], 0), phases), stage->width);
    return (struct inside){min_int(divide_up(max_int(left, 0), phases), end), end};
}

INLINE char *stage_plane(enum conversion conversion, const struct stage *stage, const char *input,
                         size_t row, size_t x, struct inside inside, char *to)
{
    size_t count = inside.end - inside.first, pixel = stage->in_pixel, phases = stage->phases;
    size_t at = row + (inside.first * phases + x - stage->pad[1]) * pixel;
    size_t in_size = stage->in_size;
    to = fill(to, inside.first * stage->pixel, stage->padding);
    if (phases == 1 && count)
        to = convert(conversion, to, input + at, count * pixel, in_size - at);
    else if (at + count * phases * pixel + VECTOR_BYTES <= in_size)
        for (; count--; at += phases * pixel)
            to = convert(conversion, to, input + at, pixel, SIZE_MAX);
    else
        for (; count--; at += phases * pixel)
            to = convert(conversion, to, input + at, pixel, in_size - at);
    return fill(to, (stage->width - inside.end) * stage->pixel, stage->padding);
}

INLINE void stage_as(enum conversion conversion, const struct stage *stage, const char *input,
                     size_t image, size_t y, size_t x, size_t rows, char *to)
{
    size_t end = clamp_int((int64_t)(stage->pad[0] + stage->in[0] - y), 0, rows);
    size_t first = clamp_int((int64_t)(stage->pad[0] - y), 0, end);
    size_t row = image * stage->in_image + (y + first - stage->pad[0]) * stage->in_row;
    struct inside common[] = {find_inside(stage, x), find_inside(stage, x + (stage->phases > 1))};
    bool one_run = stage->phases == 1 && common[0].end - common[0].first == stage->width &&
                   stage->in_row == stage->width * stage->in_pixel;

    to = fill(to, first * stage->pitch, stage->padding);
    if (one_run && first < end)
        to = convert(conversion, to, input + row, (end - first) * stage->in_row,
                     stage->in_size - row);
    else
        for (size_t i = first; i < end; i++, row += stage->in_row)
            for (size_t phase = 0; phase < stage->phases; phase++)
                to = stage_plane(conversion, stage, input, row, x + phase,
                                 phase < 2 ? common[phase] : find_inside(stage, x + phase), to);
    fill(to, (rows - end) * stage->pitch, stage->padding);
}

void stage_rows(const struct stage *stage, const void *input, size_t image, size_t y, size_t x,
                size_t rows, char *to)
{
#define STAGE_IF(wanted)                                                                           \
    if (stage->conversion == (wanted))                                                             \
    stage_as(wanted, stage, input, image, y, x, rows, to)
    STAGE_IF(AS_IT_IS);
    STAGE_IF(WIDEN_BYTES);
    STAGE_IF(WIDEN_FP16);
    STAGE_IF(WIDEN_BF16);
    STAGE_IF(HIGH_BYTES);
    STAGE_IF(LOW_BYTES);
#if BYTE_OFFSET
    STAGE_IF(OFFSET_BYTES);
#endif
}
