/* Carries out the plan for a picture: resizes it, and gives each pixel its value. */
#include <string.h>

#include "base/arith.h"
#include "card/picture.h"
#include "tensor/guard.h"
#include "tensor/inputs.h"

/* Pixels */

/* Colour becomes grey before it is resized, by ITU-R 601. For an input that takes alpha, colours
 * are weighed by it, so that what is transparent does not bleed. */
static bool convert_colours(struct raster *raster, size_t channels, struct pool *pool)
{
    size_t from = raster->channels;
    if (channels == 1 ? from < 3 : channels == 3 || from % 2)
        return true;
    size_t to = channels == 1 ? 1 : from;
    uint8_t *converted = pool_alloc(pool, raster->height, raster->width * to), *out = converted;
    const uint8_t *in = raster->data;
    for (size_t y = 0; y < raster->height; y++) {
        if (!converted || (y % 16 == 15 && pool_cancelled(pool)))
            return false;
        for (size_t x = 0; to == 1 && x < raster->width; x++, in += from)
            *out++ = (uint8_t)((in[0] * 19595 + in[1] * 38470 + in[2] * 7471 + 32768) >> 16);
        for (size_t x = 0; to > 1 && x < raster->width; x++, in += from)
            for (size_t c = 0; c < to; c++)
                *out++ = c == to - 1 ? in[c] : (uint8_t)((in[c] * in[to - 1] + 127) / 255);
    }
    *raster = (struct raster){converted, raster->width, raster->height, to, raster->width * to};
    return true;
}

static void divide_by_alpha(const struct raster *raster)
{
    size_t last = raster->channels - 1;
    for (size_t y = 0; y < raster->height; y++) {
        uint8_t *pixel = (uint8_t *)raster->data + y * raster->stride;
        for (size_t x = 0; x < raster->width; x++, pixel += raster->channels)
            for (size_t c = 0; pixel[last] && c < last; c++)
                pixel[c] = (uint8_t)min_int(pixel[c] * 255 / pixel[last], 255);
    }
}

static bool resize(struct raster *raster, const struct picture_job *job, int reduction,
                   struct pool *pool)
{
    /* Each pass rounds and clamps, so their order shows. Pillow's is across first, unless the
     * height shrinks by far more; that also keeps what lies between the passes small. */
    double narrower = job->horizontal.extent - (double)job->horizontal.resized;
    double lower = job->vertical.extent - (double)job->vertical.resized;
    bool tall = lower > 0 && lower > 2 * narrower;
    struct resize_plan plan = {
        .across = job->turned ? job->vertical : job->horizontal,
        .down = job->turned ? job->horizontal : job->vertical,
        .down_first = job->turned != tall,
        .filter = job->settings->filter ? job->settings->filter - 1 : FILTER_BILINEAR,
    };
    plan.across.extent /= reduction;
    plan.down.extent /= reduction;
    enum level level;
    level_choose(NULL, &level);
    bool has_alpha = job->axes.channels == 4 && raster->channels % 2 == 0;
    bool scaled = plan.across.extent != (double)plan.across.resized ||
                  plan.down.extent != (double)plan.down.resized;
    if ((scaled || !has_alpha) && !convert_colours(raster, (size_t)job->axes.channels, pool))
        return false;
    if (!raster_resize(raster, &plan, level, pool))
        return false;
    if (scaled && has_alpha)
        divide_by_alpha(raster);
    return true;
}

/* Values */

/* What each of a channel's 256 levels becomes, in the input's type. It is computed in FP32, in the
 * order that PyTorch's transforms use. */
static bool make_table(const struct picture_job *job, int channel, uint64_t table[256],
                       tosa_error *error)
{
    const struct per_channel *means = &job->settings->mean, *stds = &job->settings->std;
    bool bare = !means->count && !stds->count;
    float mean = means->count ? means->values[channel % means->count] : 0;
    float std = stds->count ? stds->values[channel % stds->count] : 1, reals[256];
    for (int level = 0; level < 256; level++)
        reals[level] = bare ? (float)level : ((float)level / 255 - mean) / std;
    struct conversion conversion =
        conversion_quantizing(job->input->dtype, bare ? (tosa_quantization){0} : job->quantization);
    convert_array(&conversion,
                  &(tosa_array){'f', sizeof(float), .data = reals, .size = sizeof reals}, table,
                  NULL, NULL);
    return !conversion.misfit ||
           FAIL(error, TOSA_BAD_INPUT,
                "the card's \"mean\" and \"std\" give %s, which does not fit input \"%s\"",
                conversion.text, job->input->name);
}

static inline __attribute__((always_inline)) void look_up(char *out, size_t out_step,
                                                          const uint8_t *in, size_t in_step,
                                                          size_t count, const char *table,
                                                          size_t size)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * out_step, table + in[i * in_step] * size, size);
}

static bool write_channel(char *out, const struct picture_job *job, const struct raster *raster,
                          int channel, const tosa_guard *guard, tosa_error *error)
{
    uint64_t table[256];
    if (!make_table(job, channel, table, error))
        return false;
    size_t size = tosa_dtype_size(job->input->dtype), width = (size_t)job->horizontal.length;
    size_t height = (size_t)job->vertical.length;
    bool planar = job->axes.channel < job->axes.height;
    size_t out_step = planar ? size : size * (size_t)job->axes.channels;
    out += (size_t)channel * (planar ? height * width * size : size);

    static const uint8_t opaque = 255;
    int colour = job->settings->order == ORDER_BGR ? 2 - channel : channel;
    const uint8_t *in = raster->data + (channel == 3           ? raster->channels - 1
                                        : raster->channels < 3 ? 0
                                                               : (size_t)colour);
    size_t across = job->turned ? raster->stride : raster->channels;
    size_t down = job->turned ? raster->channels : raster->stride;
    if (channel == 3 && raster->channels % 2) {
        in = &opaque;
        across = down = 0;
    }
    for (size_t y = 0; y < height; y++, out += width * out_step) {
        if (y % 64 == 63 && !guard_poll(guard, error))
            return false;
        if (size == 1)
            look_up(out, out_step, in + y * down, across, width, (char *)table, 1);
        else if (size == 4)
            look_up(out, out_step, in + y * down, across, width, (char *)table, 4);
        else
            look_up(out, out_step, in + y * down, across, width, (char *)table, size);
    }
    return true;
}

/* Bare pixels that already lie as the input has them are copied by rows. */
static bool write_values(char *out, const struct picture_job *job, const struct raster *raster,
                         const tosa_guard *guard, tosa_error *error)
{
    const struct picture_settings *settings = job->settings;
    bool same = !settings->mean.count && !settings->std.count && settings->order != ORDER_BGR &&
                !job->turned && job->axes.channel > job->axes.width &&
                raster->channels == (size_t)job->axes.channels;
    size_t row_size = raster->width * raster->channels;
    for (size_t y = 0; same && y < raster->height; y++) {
        if (y % 64 == 63 && !guard_poll(guard, error))
            return false;
        memcpy(out + y * row_size, raster->data + y * raster->stride, row_size);
    }
    for (int channel = 0; !same && channel < job->axes.channels; channel++)
        if (!write_channel(out, job, raster, channel, guard, error))
            return false;
    return true;
}

/* Where a sample goes. The first gives the input its shape and its memory. */
static char *place_sample(const struct picture_job *job, tosa_inputs *inputs, size_t index,
                          size_t count, const tosa_guard *guard, tosa_error *error)
{
    tosa_tensor sample = *job->input;
    sample.shape[job->axes.height] = job->vertical.length;
    sample.shape[job->axes.width] = job->horizontal.length;
    if (job->axes.channel >= 0)
        sample.shape[job->axes.channel] = job->axes.channels;
    if (job->axes.channel != 0 && job->axes.height != 0)
        sample.shape[0] = 1;
    return inputs_next_sample(inputs, job->index, &sample, index, count, guard, error);
}

bool tosa_card_add_pixels(const tosa_card *card, tosa_inputs *inputs, const char *name,
                          const tosa_pixels *pixels, size_t index, size_t count,
                          const tosa_guard *guard, tosa_error *error)
{
    struct picture_job job;
    char *out = picture_plan(&job, card, inputs, name, pixels, error)
                    ? place_sample(&job, inputs, index, count, guard, error)
                    : NULL;
    if (!out)
        return false;
    int reduction = pixels->reduction ? pixels->reduction : 1;
    struct raster raster = {pixels->data, (size_t)divide_up(pixels->width, reduction),
                            (size_t)divide_up(pixels->height, reduction), (size_t)pixels->channels,
                            0};
    raster.stride = raster.width * raster.channels;
    struct pool pool = {.guard = guard};
    bool ok = (resize(&raster, &job, reduction, &pool) || FAIL_POOL(&pool, error)) &&
              write_values(out, &job, &raster, guard, error);
    pool_free(&pool);
    if (ok)
        inputs_end_sample(inputs);
    return ok;
}
