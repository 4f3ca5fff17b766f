/* Finds the files that the arguments stand for. */
#include "cli/files/samples.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 3 }; /* of folders below a data set's own */

void samples_add(struct samples *samples, const char *name, const char *path)
{
    strings_add(&samples->names, name, SIZE_MAX);
    strings_add(&samples->paths, path, SIZE_MAX);
    samples->pictures |= is_picture_file(path);
}

struct listing {
    struct strings arrays, pictures;
    struct strings others; /* pictures of kinds that are not read */
    size_t folders;        /* that were not entered */
};

static bool is_other_picture(const char *name)
{
    static const char *const suffixes[] = {".avif", ".bmp", ".gif",  ".heic",
                                           ".ppm",  ".tif", ".tiff", ".webp"};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (has_suffix(name, suffixes[i]))
            return true;
    return false;
}

/* Lists `top`/`prefix`, and `depth` levels of folders below it. */
static void list_folder(struct listing *listing, const char *top, const char *prefix, int depth)
{
    char *path = text_format("%s%s%s", top, *prefix ? "/" : "", prefix);
    struct strings names = folder_list(path, NULL);
    for (size_t i = 0; i < names.count; i++) {
        char *entry = text_format("%s%s", prefix, names.items[i]);
        char *whole = text_format("%s/%s", top, entry), *inner = text_format("%s/", entry);
        if (is_sample_file(entry))
            strings_add(is_picture_file(entry) ? &listing->pictures : &listing->arrays, entry,
                        SIZE_MAX);
        else if (is_other_picture(entry))
            strings_add(&listing->others, entry, SIZE_MAX);
        else if (is_folder(whole) && depth)
            list_folder(listing, top, inner, depth - 1);
        else
            listing->folders += is_folder(whole);
        free(inner);
        free(whole);
        free(entry);
    }
    strings_free(&names);
    free(path);
}

/* Pictures beside their arrays, or an array of classes among pictures, are no samples. */
static struct strings list_samples(struct samples *samples, const char *path)
{
    struct listing listing = {0};
    list_folder(&listing, path, "", 0);
    if (!listing.arrays.count && !listing.pictures.count && listing.folders) {
        strings_free(&listing.others);
        listing.folders = 0;
        list_folder(&listing, path, "", MAX_DEPTH);
        samples->by_class = true;
    }
    bool pictures = listing.pictures.count > listing.arrays.count;
    if (!pictures && !listing.arrays.count)
        fail("%s holds no .npy, .bin or .raw files, and no JPEG or PNG pictures", path);
    if (pictures && listing.others.count)
        note("passed over %zu of the pictures in %s that are not JPEG or PNG, such as %s",
             listing.others.count, path, listing.others.items[0]);
    if (pictures && listing.folders)
        note("passed over %zu of the folders in %s, since it has pictures of its own, such as %s",
             listing.folders, path, listing.pictures.items[0]);
    samples->pictures |= pictures;
    strings_free(&listing.others);
    strings_free(pictures ? &listing.arrays : &listing.pictures);
    return pictures ? listing.pictures : listing.arrays;
}

static void add_folder(struct samples *samples, const char *path)
{
    struct strings entries = list_samples(samples, path);
    if (samples->entries.count && samples->entries.count != entries.count)
        fail("%s holds %zu samples, but the folder before it holds %zu", path, entries.count,
             samples->entries.count);
    strings_free(&samples->entries);
    samples->entries = entries;
}

/* Several files for the one input that is not state are so many samples, as from `*.jpg`. */
static bool is_list(const struct samples *samples, char **arguments, size_t count)
{
    size_t inputs = samples->signature->n_inputs;
    size_t states = samples->card ? tosa_card_describe(samples->card)->n_states : 0;
    bool listed = count > 1 && inputs - states == 1;
    for (size_t i = 0; listed && i < count; i++)
        listed = is_file(arguments[i]) && (!states || is_picture_file(arguments[i]));
    return listed;
}

struct samples samples_find(const tosa_signature *signature, const tosa_card *card,
                            char **arguments, size_t count)
{
    struct samples samples = {.signature = signature, .card = card};
    samples.listed = is_list(&samples, arguments, count);
    for (size_t i = 0; samples.listed && i < count; i++)
        strings_add(&samples.entries, arguments[i], SIZE_MAX);
    for (size_t i = 0; i < (samples.listed ? 1 : count); i++) {
        const char *path;
        char *name = split_argument(arguments[i], &path);
        samples_add(&samples, name, path);
        free(name);
        if (is_folder(path))
            add_folder(&samples, path);
    }
    return samples;
}

char *samples_path(const struct samples *samples, size_t index, const char *entry)
{
    const char *path = samples->paths.items[index];
    if (!entry || !is_folder(path))
        return text_format("%s", entry && samples->listed ? entry : path);
    return text_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", entry);
}

void samples_free(struct samples *samples)
{
    strings_free(&samples->names);
    strings_free(&samples->paths);
    strings_free(&samples->entries);
}
