#include "cli/files/preprocessor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/files/files.h"

/* ConvNeXt's processor stretches a picture from this size on. */
enum { LEAST_UNCROPPED = 384 };

struct config {
    const char *path;
    json_t *keys;
    double height, width; /* of the graph's input; negative if open */
};

static bool are_channels(int64_t size)
{
    return size == 1 || size == 3 || size == 4;
}

bool takes_pictures(const tosa_tensor *input)
{
    return (input->rank == 3 || input->rank == 4) && (are_channels(input->shape[input->rank - 1]) ||
                                                      are_channels(input->shape[input->rank - 3]));
}

static json_t *value_at(const struct config *config, const char *key)
{
    json_t *value = json_object_get(config->keys, key);
    return json_is_null(value) ? NULL : value;
}

static double number_at(const struct config *config, const char *key, double otherwise)
{
    json_t *value = value_at(config, key);
    if (value && !json_is_number(value))
        fail("%s: \"%s\" must be a number", config->path, key);
    return value ? json_number_value(value) : otherwise;
}

static const char *text_at(const struct config *config, const char *key, const char *otherwise)
{
    const char *text = json_string_value(value_at(config, key));
    return text ? text : otherwise;
}

static bool is_on(const struct config *config, const char *key, bool otherwise)
{
    return value_at(config, key) ? json_is_true(value_at(config, key)) : otherwise;
}

static _Noreturn void fail_step(const struct config *config, const char *step)
{
    fail("%s asks for %s, which a card cannot say; send such pictures as tensors", config->path,
         step);
}

/* A number for each channel, from one or a list, each as `(number + offset) * factor`. */
static json_t *read_channels(const struct config *config, const char *key, double offset,
                             double factor)
{
    json_t *value = value_at(config, key), *list = need(json_array());
    for (size_t i = 0; i == 0 || i < json_array_size(value); i++) {
        json_t *number = json_is_array(value) ? json_array_get(value, i) : value;
        if (!json_is_number(number))
            fail("%s: \"%s\" must be a number for each channel", config->path, key);
        json_array_append_new(list, json_real((json_number_value(number) + offset) * factor));
    }
    return list;
}

static void set_resize(json_t *picture, double side)
{
    json_object_set_new(picture, "resize", side > 0 ? json_integer(lround(side)) : json_null());
}

static void read_timm(const struct config *config, json_t *picture)
{
    json_object_set_new(picture, "mean", read_channels(config, "mean", 0, 1));
    json_object_set_new(picture, "std", read_channels(config, "std", 0, 1));
    json_object_set_new(picture, "filter",
                        json_string(text_at(config, "interpolation", "bicubic")));
    double trained = json_number_value(json_array_get(value_at(config, "input_size"), 1));
    double tested = json_number_value(json_array_get(value_at(config, "test_input_size"), 1));
    double share = number_at(config, "crop_pct", 0.875);
    if (config->height == tested && tested != trained)
        share = number_at(config, "test_crop_pct", share);
    const char *mode = text_at(config, "crop_mode", "center");
    bool stretched = strcmp(mode, "squash") == 0 && share == 1;
    if (!stretched && strcmp(mode, "center") != 0)
        fail_step(config, text_format("the \"crop_mode\" %s", mode));
    if (!stretched && config->height != config->width)
        fail_step(config, "a crop that is not square");
    if (!(share > 0 && share <= 1))
        fail("%s: \"crop_pct\" must be above 0 and at most 1", config->path);
    set_resize(picture,
               stretched ? 0 : floor((config->height > 0 ? config->height : trained) / share));
}

/* A size is a number, or an object with one of these keys. 0 if there is none. */
static double side_of(json_t *size, const char *key)
{
    return json_number_value(json_is_object(size) ? json_object_get(size, key) : size);
}

static void check_crop(const struct config *config, double height, double width)
{
    if ((config->height > 0 && height != config->height) ||
        (config->width > 0 && width != config->width))
        fail("%s crops pictures to %.0fx%.0f, but the graph takes %.0fx%.0f", config->path, width,
             height, config->width, config->height);
}

/* The shorter side before the crop, or 0 for a stretch. */
static double read_resize(const struct config *config)
{
    json_t *size = value_at(config, "size"), *crop = value_at(config, "crop_size");
    const char *type =
        text_at(config, "image_processor_type", text_at(config, "feature_extractor_type", ""));
    double shorter = side_of(size, "shortest_edge"), share = number_at(config, "crop_pct", 0);
    bool resizes = is_on(config, "do_resize", true);
    if (resizes && share > 0 && shorter > 0) {
        if (shorter >= LEAST_UNCROPPED && strncmp(type, "ConvNext", strlen("ConvNext")) == 0)
            return 0;
        check_crop(config, shorter, shorter);
        return floor(shorter / share);
    }
    if (!is_on(config, "do_center_crop", crop)) {
        bool keeps_shape = resizes && json_object_get(size, "shortest_edge");
        bool is_open = config->height < 0 && config->width < 0;
        if (keeps_shape && !is_open)
            note("%s keeps a picture's proportions, but the card stretches it to the input's size",
                 config->path);
        else if (keeps_shape && json_object_get(size, "longest_edge"))
            note("%s limits a picture's longer side, but the card does not", config->path);
        return keeps_shape && is_open ? shorter : 0;
    }
    double height = side_of(crop, "height"), width = side_of(crop, "width");
    check_crop(config, height, width);
    if (!resizes)
        fail_step(config, "a crop without a resize");
    /* For these, a bare number is both sides. */
    if (shorter > 0 && (json_is_object(size) || (strncmp(type, "DeiT", strlen("DeiT")) != 0 &&
                                                 strncmp(type, "Beit", strlen("Beit")) != 0)))
        return shorter;
    if (side_of(size, "height") != height || side_of(size, "width") != width)
        fail_step(config, "a stretch and then a crop");
    return 0;
}

/* It computes `(pixel * factor - offset - mean) / std`. */
static void read_hugging_face(const struct config *config, json_t *picture)
{
    static const char *const filters[] = {"nearest", "lanczos", "bilinear",
                                          "bicubic", "box",     "hamming"}; /* as Pillow's */
    double factor = is_on(config, "do_rescale", true) ? number_at(config, "rescale_factor", 0) : 1;
    double unit = factor > 0 && fabs(factor * 255 - 1) > 1e-6 ? 1 / (factor * 255) : 1;
    double offset = is_on(config, "rescale_offset", false),
           filter = number_at(config, "resample", 2);
    if (is_on(config, "include_top", false))
        fail_step(config, "the second normalisation of \"include_top\"");
    if (!(filter >= 0 && filter < 6))
        fail("%s: \"resample\" must be one of Pillow's filters, from 0 to 5", config->path);
    bool normalises = is_on(config, "do_normalize", value_at(config, "image_mean"));
    json_object_set_new(picture, "mean",
                        normalises ? read_channels(config, "image_mean", offset, unit)
                                   : json_pack("[f]", offset * unit));
    json_object_set_new(picture, "std",
                        normalises ? read_channels(config, "image_std", 0, unit)
                                   : json_pack("[f]", unit));
    json_object_set_new(picture, "filter", json_string(filters[(int)filter]));
    if (is_on(config, "do_flip_channel_order", is_on(config, "do_flip_channels", false)))
        json_object_set_new(picture, "channels", json_string("BGR"));
    set_resize(picture, read_resize(config));
}

json_t *preprocessor_read(const char *path, const tosa_tensor *input)
{
    size_t size;
    char *text = text_read(path, &size);
    json_error_t error;
    json_t *whole = json_loadb(text, size, 0, &error), *picture = need(json_object());
    free(text);
    if (!whole)
        fail("%s: %s at line %d, column %d", path, error.text, error.line, error.column);
    json_t *inner = json_object_get(whole, "pretrained_cfg");
    inner = inner ? inner : json_object_get(whole, "image_processor");
    const int64_t *sides = input->shape + input->rank - 2;
    sides -= are_channels(sides[1]);
    struct config config = {path, inner ? inner : whole, (double)sides[0], (double)sides[1]};
    if (value_at(&config, "input_size") && value_at(&config, "mean"))
        read_timm(&config, picture);
    else if (value_at(&config, "size") || value_at(&config, "image_mean"))
        read_hugging_face(&config, picture);
    else
        fail("%s is neither Hugging Face's preprocessor_config.json nor timm's config.json", path);
    json_decref(whole);
    return picture;
}
