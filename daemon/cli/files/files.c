#include "cli/files/files.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

static _Noreturn void fail_file(const char *verb, const char *path)
{
    fail("cannot %s %s: %s", verb, path, strerror(errno));
}

static struct contents read_stream(FILE *stream, const char *path)
{
    char *bytes = NULL;
    size_t size = 0;
    for (size_t capacity = 4096; !feof(stream); capacity *= 2) {
        bytes = need(realloc(bytes, capacity));
        size += fread(bytes + size, 1, capacity - size, stream);
        if (ferror(stream))
            fail_file("read", path);
    }
    return (struct contents){bytes, size, false};
}

struct contents contents_read(const char *path)
{
    FILE *stream = fopen(path, "rb");
    struct stat status;
    if (!stream || fstat(fileno(stream), &status) != 0)
        fail_file("read", path);
    size_t size = (size_t)status.st_size;
    void *map = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(stream), 0);
    struct contents file =
        map == MAP_FAILED ? read_stream(stream, path) : (struct contents){map, size, true};
    fclose(stream);
    return file;
}

void contents_free(struct contents *file)
{
    if (file->mapped)
        munmap((void *)file->bytes, file->size);
    else
        free((void *)file->bytes);
    *file = (struct contents){0};
}

char *text_decode(const char *path, const struct contents *file, size_t *size)
{
    *size = file->size;
    char *text = tosa_text_decode(file->bytes, size);
    if (!text && errno == EILSEQ)
        fail("%s starts as UTF-16 does, but is damaged; save it as UTF-8", path);
    return need(text);
}

char *text_read(const char *path, size_t *size)
{
    struct contents file = contents_read(path);
    size_t length;
    char *text = text_decode(path, &file, &length);
    contents_free(&file);
    if (strlen(text) != length)
        fail("%s holds a NUL, so it is not text; save it as UTF-8", path);
    if (size)
        *size = length;
    return text;
}

bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool has_suffix(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

bool is_raw_file(const char *path)
{
    return has_suffix(path, ".bin") || has_suffix(path, ".raw");
}

bool is_picture_file(const char *path)
{
    return has_suffix(path, ".jpg") || has_suffix(path, ".jpeg") || has_suffix(path, ".jfif") ||
           has_suffix(path, ".png");
}

bool is_sample_file(const char *path)
{
    return has_suffix(path, ".npy") || is_raw_file(path) || is_picture_file(path);
}

/* Both names and paths can hold '='. The first split that leaves a path wins, or else the first. */
static const char *find_path(const char *argument)
{
    const char *first = strchr(argument, '=');
    for (const char *path = argument; first;) {
        if (is_file(path) || is_folder(path))
            return path;
        path = strchr(path, '=');
        if (!path++)
            return first + 1;
    }
    return argument;
}

char *split_argument(const char *argument, const char **path)
{
    *path = find_path(argument);
    return need(strndup(argument, (size_t)(*path - argument) - (*path > argument)));
}

struct strings folder_list(const char *path, bool (*wanted)(const char *name))
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, versionsort);
    if (count < 0)
        fail_file("list", path);
    struct strings names = {0};
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.' && (!wanted || wanted(entries[i]->d_name)))
            strings_add(&names, entries[i]->d_name, SIZE_MAX);
        free(entries[i]);
    }
    free(entries);
    return names;
}

/* A folder that cannot be made shows as the failure to open the file. */
static void make_parents(const char *path)
{
    char *copy = need(strdup(path));
    for (char *slash = strchr(copy, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy, 0777);
        *slash = '/';
    }
    free(copy);
}

void save_array(const char *path, const tosa_array *array)
{
    make_parents(path);
    char header[TOSA_NPY_HEADER_MAX];
    size_t header_size = tosa_npy_header(header, array);
    FILE *stream = fopen(path, "wb");
    if (!stream || fwrite(header, 1, header_size, stream) != header_size ||
        fwrite(array->data, 1, array->size, stream) != array->size || fclose(stream) != 0)
        fail_file("write", path);
}

void save_tensor(const char *path, const tosa_tensor *tensor)
{
    tosa_array array = tosa_array_of(tensor);
    void *widened = NULL;
    if (array.kind == 'V') {
        widened = need(malloc(tosa_npy_size(tensor)));
        tosa_npy_write(widened, tensor);
        tosa_npy_read(widened, tosa_npy_size(tensor), &array, NULL);
    }
    save_array(path, &array);
    free(widened);
}

char *tensor_file_name(const char *name)
{
    char escaped[NAME_MAX], *out = escaped;
    const unsigned char *at = (const unsigned char *)name;
    /* A cut falls between characters, and leaves room for the checksum and the suffix. */
    for (; *at && out < escaped + ((*at & 0xc0) == 0x80 ? 236 : 232); at++) {
        if (*at < ' ' || *at == '/' || *at == '%' || (*at == '.' && out == escaped))
            out += sprintf(out, "%%%02X", *at);
        else
            *out++ = (char)*at;
    }
    *out = '\0';
    if (!*at && *name)
        return text_format("%s.npy", escaped);
    return text_format("%s%%%%%08lx.npy", escaped, crc32_z(0, (const Bytef *)name, strlen(name)));
}
