#include "kernels/layer/band.h"

struct bands plan_bands(size_t images, size_t height, size_t rows, size_t step, size_t parts)
{
    size_t count = divide_up(height, max_int(rows, step));
    if (images < parts)
        count = round_up(count, parts);
    rows = min_int(round_up(divide_up(height, count), step), height);
    count = divide_up(height, rows);
    return (struct bands){height, rows, count, images * count};
}

struct stage plan_stage(const struct layer_spec *spec, enum conversion conversion, size_t phases,
                        size_t width)
{
    const struct window *window = &spec->window;
    size_t in_size = tosa_dtype_size(spec->input_dtype);
    size_t size = conversion == WIDEN_BYTES ? 2 : in_size;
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
    uint32_t zero = (uint32_t)staged_zero(spec, &stage);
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
    case HIGH_BYTES:
        return (vi32)((vi16)load(from) >> 8);
    case LOW_BYTES:
        return (vi32)((vi16)load(from) & 0xff);
    default:
        return load(from);
    }
}

/* Converts `size` bytes, of the `readable` that follow `from`. */
INLINE char *convert(enum conversion conversion, char *to, const char *from, size_t size,
                     size_t readable)
{
    size_t growth = conversion == WIDEN_BYTES ? 2 : 1, step = VECTOR_BYTES / growth;
    size_t whole = size + step <= readable ? size : size / step * step;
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

static struct inside find_inside(const struct stage *stage, size_t phase)
{
    size_t round = stage->phases - 1 - phase;
    size_t end = min_int((stage->pad[1] + stage->in[1] + round) / stage->phases, stage->width);
    return (struct inside){min_int((stage->pad[1] + round) / stage->phases, end), end};
}

INLINE char *stage_plane(enum conversion conversion, const struct stage *stage, const char *input,
                         size_t row, size_t phase, struct inside inside, char *to)
{
    size_t count = inside.end - inside.first, pixel = stage->in_pixel, phases = stage->phases;
    size_t at = row + (inside.first * phases + phase - stage->pad[1]) * pixel;
    size_t in_size = stage->in_size;
    to = fill(to, inside.first * stage->pixel, stage->padding);
    if (phases == 1 && count)
        to = convert(conversion, to, input + at, count * pixel, in_size - at);
    else
        for (; count--; at += phases * pixel)
            to = convert(conversion, to, input + at, pixel, in_size - at);
    return fill(to, (stage->width - inside.end) * stage->pixel, stage->padding);
}

INLINE void stage_as(enum conversion conversion, const struct stage *stage, const char *input,
                     size_t image, size_t y, size_t rows, char *to)
{
    size_t end = clamp_int((int64_t)(stage->pad[0] + stage->in[0] - y), 0, rows);
    size_t first = clamp_int((int64_t)(stage->pad[0] - y), 0, end);
    size_t row = image * stage->in_image + (y + first - stage->pad[0]) * stage->in_row;
    struct inside common[] = {find_inside(stage, 0), find_inside(stage, stage->phases > 1)};
    bool one_run = stage->phases == 1 && common[0].end - common[0].first == stage->width &&
                   stage->in_row == stage->width * stage->in_pixel;

    to = fill(to, first * stage->pitch, stage->padding);
    if (one_run && first < end)
        to = convert(conversion, to, input + row, (end - first) * stage->in_row,
                     stage->in_size - row);
    else
        for (size_t i = first; i < end; i++, row += stage->in_row)
            for (size_t phase = 0; phase < stage->phases; phase++)
                to = stage_plane(conversion, stage, input, row, phase,
                                 phase < 2 ? common[phase] : find_inside(stage, phase), to);
    fill(to, (rows - end) * stage->pitch, stage->padding);
}

void stage_rows(const struct stage *stage, const void *input, size_t image, size_t y, size_t rows,
                char *to)
{
    if (stage->conversion == AS_IT_IS)
        stage_as(AS_IT_IS, stage, input, image, y, rows, to);
    else if (stage->conversion == OFFSET_BYTES)
        stage_as(OFFSET_BYTES, stage, input, image, y, rows, to);
    else if (stage->conversion == WIDEN_BYTES)
        stage_as(WIDEN_BYTES, stage, input, image, y, rows, to);
    else
        stage_as(stage->conversion, stage, input, image, y, rows, to);
}
