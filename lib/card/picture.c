/* Plans a picture's way into an input: where its axes lie, and what size it takes. */
#include "card/picture.h"

#include <inttypes.h>
#include <math.h>

#include "base/arith.h"
#include "tensor/inputs.h"

/* A decoder may shrink a picture as long as this many times the pixels that are needed remain along
 * each side. With fewer, its own filter shows in more than 1% of a detailed picture's values. */
#define REDUCTION_MARGIN 3.9

/* At any margin, a JPEG's colours clip otherwise when it is reduced, which shows along thin lines
 * on strong colours. So a picture is reduced only where that saves milliseconds. */
enum { MOST_UNREDUCED_PIXELS = 4000000 };

/* Axes */

static struct picture_axes axes_in(const tosa_tensor *input, int layout)
{
    int last = input->rank - 1;
    if (input->rank == 2)
        return (struct picture_axes){0, 1, -1, 1};
    struct picture_axes axes = layout == LAYOUT_NCHW
                                   ? (struct picture_axes){last - 1, last, last - 2, 0}
                                   : (struct picture_axes){last - 2, last - 1, last, 0};
    int64_t length = input->shape[axes.channel];
    if (length < 0 && axes.channel == 0)
        return (struct picture_axes){1, 2, -1, 1}; /* a batch of grey pictures */
    axes.channels = length < 0 ? 3 : length == 2 || length > MAX_CHANNELS ? 0 : (int)length;
    return axes;
}

/* How well a layout explains a shape: one or three channels best, then four. */
static int likelihood(const tosa_tensor *input, int layout)
{
    struct picture_axes axes = axes_in(input, layout);
    if (axes.channel < 0)
        return 1;
    return !axes.channels || input->shape[axes.channel] < 0 ? 0 : axes.channels == 4 ? 2 : 3;
}

static bool fail_input(const tosa_tensor *input, const char *problem, tosa_error *error)
{
    return FAIL(error, TOSA_BAD_INPUT, "input \"%s\" (%s %s) %s", input->name,
                tosa_dtype_name(input->dtype), shape_text(input->rank, input->shape).text, problem);
}

static bool find_axes(const tosa_tensor *input, const struct picture_settings *settings,
                      struct picture_axes *axes, tosa_error *error)
{
    if (input->rank < (settings->given ? 2 : 3) || input->rank > 4 || input->dtype == TOSA_BOOL)
        return fail_input(input, "takes no picture", error);
    int nchw = likelihood(input, LAYOUT_NCHW), nhwc = likelihood(input, LAYOUT_NHWC);
    *axes = axes_in(input, settings->layout ? settings->layout
                           : nchw > nhwc    ? LAYOUT_NCHW
                                            : LAYOUT_NHWC);
    if (!axes->channels)
        return fail_input(input,
                          settings->layout
                              ? "does not have 1, 3 or 4 channels in the card's \"layout\""
                              : "takes no picture, since it has no axis of 1, 3 or 4 channels",
                          error);
    return settings->layout || nchw != nhwc || input->rank == 2 ||
           fail_input(input, "may be NCHW or NHWC, so for a picture the card needs its \"layout\"",
                      error);
}

bool picture_axes(const tosa_tensor *input, const struct picture_settings *settings,
                  struct picture_axes *axes, tosa_error *error)
{
    if (!find_axes(input, settings, axes, error))
        return false;
    for (int i = 0; i < 2; i++) {
        int count = i ? settings->std.count : settings->mean.count;
        if (count > 1 && count != axes->channels)
            return FAIL(error, TOSA_BAD_INPUT,
                        "in the card, \"%s\" of input \"%s\" has %d values, for %d channel%s",
                        i ? "std" : "mean", input->name, count, axes->channels,
                        axes->channels == 1 ? "" : "s");
    }
    int64_t height = input->shape[axes->height], width = input->shape[axes->width];
    int64_t least = max_int(min_int(height, width), 1);
    if (max_int(height, width) > PICTURE_MAX_SIDE || !height || !width)
        return fail_input(input, "takes no picture", error);
    return !settings->resize ||
           (settings->resize >= least && settings->resize <= PICTURE_MAX_SIDE) ||
           FAIL(error, TOSA_BAD_INPUT,
                "in the card, \"resize\" of input \"%s\" must be from %" PRId64
                " to %d, not %" PRId64,
                input->name, least, PICTURE_MAX_SIDE, settings->resize);
}

/* Sizes */

/* Scales the picture as the card says, and crops its centre. Both round as torchvision does. */
static void fit(struct picture_job *job, int64_t width, int64_t height)
{
    int64_t to_width = job->input->shape[job->axes.width],
            to_height = job->input->shape[job->axes.height];
    int64_t shorter = job->settings->resize, across = to_width, down = to_height;
    if (shorter) {
        across = shorter * width / min_int(width, height);
        down = shorter * height / min_int(width, height);
        if (across < to_width) { /* it must cover an input that is not square */
            across = to_width;
            down = max_int(down, to_width * height / width);
        }
        if (down < to_height) {
            down = to_height;
            across = max_int(across, to_height * width / height);
        }
    } else if (to_width < 0 || to_height < 0) {
        across = to_width > 0    ? to_width
                 : to_height < 0 ? width
                                 : max_int((to_height * width + height / 2) / height, 1);
        down = to_height > 0  ? to_height
               : to_width < 0 ? height
                              : max_int((to_width * height + width / 2) / width, 1);
    }
    struct resize_axis *axes[] = {&job->horizontal, &job->vertical};
    for (int i = 0; i < 2; i++) {
        int64_t resized = i ? down : across, wanted = i ? to_height : to_width;
        axes[i]->extent = (double)(i ? height : width);
        axes[i]->resized = resized;
        axes[i]->length = wanted < 0 ? resized : wanted;
        axes[i]->first = llrint((double)(resized - axes[i]->length) / 2);
    }
}

/* With no name: the first input with no value for which the card has picture settings; or else the
 * first whose shape suits a picture; or else the first. */
static bool find_input(const tosa_card *card, const tosa_inputs *inputs, const char *name,
                       size_t *index, tosa_error *error)
{
    for (int pass = 0; !name && pass < 2; pass++)
        for (*index = 0; *index < inputs->count; ++*index)
            if (!inputs_has_value(inputs, *index) &&
                (pass ? card->state[*index] < 0 &&
                            find_axes(&card->info.signature.inputs[*index], &card->pictures[*index],
                                      &(struct picture_axes){0}, NULL)
                      : card->pictures[*index].given))
                return true;
    return inputs_find((tosa_inputs *)inputs, name, index, error);
}

static bool check_values(const struct picture_job *job, tosa_error *error)
{
    const tosa_tensor *input = job->input;
    bool normalised = job->settings->mean.count || job->settings->std.count;
    bool lacks_scale = !dtype_is_float(input->dtype) && job->quantization.scale == 0;
    if (normalised ? !lacks_scale : input->dtype == TOSA_UINT8)
        return true;
    return FAIL(error, TOSA_BAD_INPUT,
                "to make a picture into input \"%s\" (%s), the model's card needs %s%s%s",
                input->name, tosa_dtype_name(input->dtype),
                normalised ? "" : "\"mean\" and \"std\" under its \"picture\"",
                !normalised && lacks_scale ? ", and " : "",
                lacks_scale ? "its \"scale\" and \"zero_point\"" : "");
}

bool picture_plan(struct picture_job *job, const tosa_card *card, const tosa_inputs *inputs,
                  const char *name, const tosa_pixels *pixels, tosa_error *error)
{
    size_t index = inputs_filling(inputs);
    if (index == inputs->count && !find_input(card, inputs, name, &index, error))
        return false;
    int orientation = pixels->orientation;
    *job = (struct picture_job){index, &card->info.signature.inputs[index], &card->pictures[index],
                                card->quantization[index], .turned = orientation >= 5};
    if (!picture_axes(job->input, job->settings, &job->axes, error) || !check_values(job, error))
        return false;
    if (pixels->width < 1 || pixels->height < 1 || pixels->channels < 1 ||
        pixels->channels > MAX_CHANNELS || orientation < 0 || orientation > 8 ||
        pixels->reduction < 0)
        return FAIL(error, TOSA_BAD_INPUT,
                    "a picture cannot be %d by %d with %d channels and orientation %d",
                    pixels->width, pixels->height, pixels->channels, orientation);
    fit(job, job->turned ? pixels->height : pixels->width,
        job->turned ? pixels->width : pixels->height);
    job->horizontal.flipped =
        orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
    job->vertical.flipped =
        orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
    int64_t longest = max_int(max_int(pixels->width, pixels->height),
                              max_int(job->horizontal.length, job->vertical.length));
    return longest <= PICTURE_MAX_SIDE ||
           FAIL(error, TOSA_TOO_LARGE,
                "a side of the picture has %" PRId64 " pixels, and the limit is %d", longest,
                PICTURE_MAX_SIDE);
}

bool tosa_card_check_pixels(const tosa_card *card, const tosa_inputs *inputs, const char *name,
                            tosa_pixels *pixels, tosa_error *error)
{
    struct picture_job job;
    if (!picture_plan(&job, card, inputs, name, pixels, error))
        return false;
    double shrink = fmin(job.horizontal.extent / (double)job.horizontal.resized,
                         job.vertical.extent / (double)job.vertical.resized);
    int filter = job.settings->filter - 1;
    bool smooth = filter != FILTER_NEAREST && filter != FILTER_BOX;
    bool large = (int64_t)pixels->width * pixels->height > MOST_UNREDUCED_PIXELS;
    pixels->reduction = smooth && large ? (int)fmax(shrink / REDUCTION_MARGIN, 1) : 1;
    return true;
}
