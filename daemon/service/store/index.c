#include "service/store/index.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "service/name.h"
#include "service/store/layout.h"
#include "util/tree.h"

enum { JOURNAL_RECORDS = 256, NAME_AT = SERVICE_ID_LENGTH + 1 };

/* The journal is the serial of the latest change to begin, and then the ring. A change's record is
 * written at its end. */
struct journal_record {
    uint64_t serial;
    struct folder_times before, after;
    char id[SERVICE_ID_LENGTH + 1], name[SERVICE_MAX_NAME + 1]; /* either may be empty */
};

void index_init(struct store_index *index)
{
    *index = (struct store_index){.lock = PTHREAD_MUTEX_INITIALIZER, .journal = -1};
}

void index_open_journal(struct store *store)
{
    int fd = openat(store->root, "journal", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    store->index.journal = fd >= 0 ? fd : openat(store->root, "journal", O_RDONLY | O_CLOEXEC);
}

static void clear(struct store_index *index)
{
    tree_clear(&index->graphs, free);
    tree_clear(&index->cards, free);
    tree_clear(&index->names, NULL);
    tree_clear(&index->names_by_id, free);
    index->n_graphs = 0;
    index->n_names = 0;
    index->bytes = 0;
}

void index_free(struct store_index *index)
{
    clear(index);
    file_close(index->journal);
}

/* Noting one file as it is now. A failure leaves its cause in errno. */

static bool note_file(struct store *store, bool card, const char *id)
{
    struct store_index *index = &store->index;
    void **tree = card ? &index->cards : &index->graphs;
    struct graph_file *file = (struct graph_file *)tree_find(tree, id);
    if (file) {
        index->bytes -= file->size;
        index->n_graphs -= !card;
        tree_remove(tree, id);
        free(file);
    }
    struct stat status;
    struct store_path path = card ? store_card_path(id) : store_graph_path(id);
    if (fstatat(store->root, path.text, &status, 0) != 0)
        return errno == ENOENT;
    if (!(file = malloc(sizeof *file)))
        return false;
    file->size = status.st_size;
    memcpy(file->id, id, sizeof file->id);
    if (!tree_add(tree, file->id)) {
        free(file);
        return false;
    }
    index->bytes += file->size;
    index->n_graphs += !card;
    return true;
}

static bool note_name(struct store *store, const char *name)
{
    struct store_index *index = &store->index;
    char *key = tree_find(&index->names, name), id[SERVICE_ID_LENGTH + 1];
    if (key) {
        tree_remove(&index->names, name);
        tree_remove(&index->names_by_id, key - NAME_AT);
        free(key - NAME_AT);
        index->n_names--;
    }
    struct service_error error;
    if (!name_check_model(name, &error))
        return true;
    if (!store_read_name(store, name, id, &error))
        return error.status == SERVICE_NOT_FOUND || strcmp(error.code, "corrupt") == 0;
    if (asprintf(&key, "%s %s", id, name) < 0)
        return false;
    if (!tree_add(&index->names_by_id, key)) {
        free(key);
        return false;
    }
    index->n_names++;
    return tree_add(&index->names, key + NAME_AT);
}

static bool note_record(struct store *store, const struct journal_record *record)
{
    store->index.serial = record->serial;
    store->index.times = record->after;
    return (!*record->id ||
            (note_file(store, false, record->id) && note_file(store, true, record->id))) &&
           (!*record->name || note_name(store, record->name));
}

/* Scanning */

static bool scan_file(struct store *store, bool card, const char *file)
{
    if (!store_starts_with_id(file) ||
        strcmp(file + SERVICE_ID_LENGTH, card ? CARD_SUFFIX : GRAPH_SUFFIX) != 0)
        return true;
    char id[SERVICE_ID_LENGTH + 1] = "";
    return note_file(store, card, memcpy(id, file, SERVICE_ID_LENGTH));
}

static bool scan_graph(void *store, const char *file)
{
    return scan_file(store, false, file);
}

static bool scan_card(void *store, const char *file)
{
    return scan_file(store, true, file);
}

static bool scan_name(void *store, const char *file)
{
    return note_name(store, file);
}

static const struct {
    const char *path;
    bool (*scan)(void *store, const char *file);
} folders[] = {{"graphs", scan_graph}, {"cards", scan_card}, {"names", scan_name}};

#define N_FOLDERS (sizeof folders / sizeof *folders)

static struct folder_times read_times(const struct store *store)
{
    struct folder_times times = {0};
    struct stat status;
    for (size_t i = 0; i < N_FOLDERS; i++)
        if (fstatat(store->root, folders[i].path, &status, 0) == 0)
            times.ns[i] = file_stamp_of(&status).changed_ns;
    return times;
}

static bool times_equal(struct folder_times a, struct folder_times b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static bool scan_folders(struct store *store)
{
    clear(&store->index);
    store->index.scans++;
    store->index.times = read_times(store);
    for (size_t i = 0; i < N_FOLDERS; i++)
        if (!file_each(store->root, folders[i].path, folders[i].scan, store) && errno != ENOENT)
            return false;
    return true;
}

/* The journal */

static off_t record_offset(uint64_t serial)
{
    return (off_t)(sizeof serial + serial % JOURNAL_RECORDS * sizeof(struct journal_record));
}

static uint64_t read_serial(const struct store_index *index)
{
    uint64_t serial;
    return pread(index->journal, &serial, sizeof serial, 0) == sizeof serial ? serial : 0;
}

static bool read_record(const struct store_index *index, uint64_t serial,
                        struct journal_record *record)
{
    if (pread(index->journal, record, sizeof *record, record_offset(serial)) != sizeof *record)
        return false;
    record->id[SERVICE_ID_LENGTH] = record->name[SERVICE_MAX_NAME] = '\0';
    return record->serial == serial && (!*record->id || store_starts_with_id(record->id));
}

/* Whether the journal brings the index up to date. A reader, who has not `locked` the store, does
 * without a change that is under way, since that has not been acknowledged. */
static bool catch_up(struct store *store, bool locked, uint64_t most_records)
{
    struct store_index *index = &store->index;
    struct folder_times times = read_times(store); /* first: a change raises the serial before it */
    uint64_t latest = read_serial(index);
    if (!index->valid || latest - index->serial > most_records)
        return false;
    if (latest == index->serial)
        return times_equal(times, index->times);
    for (struct journal_record record; index->serial != latest;) {
        if (!read_record(index, index->serial + 1, &record))
            return !locked && index->serial + 1 == latest;
        if (!times_equal(record.before, index->times) || !note_record(store, &record))
            return index->valid = false;
    }
    return !locked || times_equal(times, index->times);
}

static bool refresh(struct store *store, bool locked, struct service_error *error)
{
    struct store_index *index = &store->index;
    struct journal_record record;
    if (catch_up(store, locked, JOURNAL_RECORDS))
        return true;
    index->serial = read_serial(index);
    if (!locked && index->serial && !read_record(index, index->serial, &record))
        index->serial--; /* the scan may miss the change that is under way */
    return (index->valid = scan_folders(store)) || store_fail_errno("read its folders", error);
}

/* Where the journal cannot be written, the others learn of a change by the folders' times. */
static void write_journal(const struct store_index *index, const void *bytes, size_t size, off_t at)
{
    ssize_t ignored = pwrite(index->journal, bytes, size, at);
    (void)ignored;
}

bool index_begin_change(struct store *store, struct service_error *error)
{
    struct store_index *index = &store->index;
    uv_mutex_lock(&index->lock);
    bool ok = refresh(store, true, error);
    if (ok)
        write_journal(index, &(uint64_t){index->serial + 1}, sizeof index->serial, 0);
    uv_mutex_unlock(&index->lock);
    return ok;
}

void index_end_change(struct store *store, const char *id, const char *name)
{
    struct store_index *index = &store->index;
    struct journal_record record;
    memset(&record, 0, sizeof record);
    snprintf(record.id, sizeof record.id, "%s", id ? id : "");
    snprintf(record.name, sizeof record.name, "%s", name ? name : "");
    uv_mutex_lock(&index->lock);
    record.serial = read_serial(index);
    record.before = index->times;
    record.after = read_times(store);
    write_journal(index, &record, sizeof record, record_offset(record.serial));
    index->valid = index->valid && note_record(store, &record);
    uv_mutex_unlock(&index->lock);
}

/* Questions */

bool index_check_room(struct store *store, const char *id, bool card, size_t size,
                      struct service_error *error)
{
    struct store_index *index = &store->index;
    uv_mutex_lock(&index->lock);
    bool ok = refresh(store, false, error);
    const struct graph_file *old = (void *)tree_find(card ? &index->cards : &index->graphs, id);
    uint64_t used = index->bytes - (old ? old->size : 0);
    uv_mutex_unlock(&index->lock);
    if (ok && used + size > store->quota)
        return service_fail(error, SERVICE_STORE_FULL, "store_full",
                            "the store holds %" PRIu64 " bytes, so %zu more would pass its quota "
                            "of %" PRIu64 " (--store-quota): delete a model first",
                            used, size, store->quota);
    return ok;
}

bool index_check_unnamed(struct store *store, const char *id, const char *name,
                         struct service_error *error)
{
    struct store_index *index = &store->index;
    uv_mutex_lock(&index->lock);
    const char *own = name ? tree_find(&index->names, name) : NULL;
    bool moved = own && strncmp(own - NAME_AT, id, SERVICE_ID_LENGTH) != 0;
    const char *other = tree_find_prefix(&index->names_by_id, id);
    if (own && other == own - NAME_AT)
        other = tree_after(&index->names_by_id, other);
    if (other && strncmp(other, id, SERVICE_ID_LENGTH) != 0)
        other = NULL;
    if (moved)
        service_fail(error, SERVICE_CONFLICT, "name_moved",
                     "the name '%s' has just moved to another model", name);
    else if (other)
        service_fail(error, SERVICE_CONFLICT, "model_in_use",
                     "the name '%s' points to this model: move or drop it first", other + NAME_AT);
    uv_mutex_unlock(&index->lock);
    return !moved && !other;
}

static bool complete_id(const struct store_index *index, char id[SERVICE_ID_LENGTH + 1],
                        struct service_error *error)
{
    const char *found = tree_find_prefix(&index->graphs, id);
    if (!found)
        return store_fail_missing(id, error);
    if (tree_has_other_id(&index->graphs, id, found))
        return store_fail_ambiguous(id, error);
    memcpy(id, found, SERVICE_ID_LENGTH + 1);
    return true;
}

static bool fail_would_block(struct service_error *error)
{
    return service_fail(error, SERVICE_BUSY, "busy", "the store's index is being read");
}

bool store_complete_id(struct store *store, char id[SERVICE_ID_LENGTH + 1], bool block,
                       struct service_error *error)
{
    struct store_index *index = &store->index;
    if (block)
        uv_mutex_lock(&index->lock);
    else if (uv_mutex_trylock(&index->lock) != 0)
        return fail_would_block(error);
    bool fresh =
        block ? refresh(store, false, error) : catch_up(store, false, 4) || fail_would_block(error);
    bool ok = fresh && complete_id(index, id, error);
    uv_mutex_unlock(&index->lock);
    return ok;
}

static void list_graph(char *key, void *context)
{
    struct store_listing *listing = context;
    listing->graphs[listing->n_graphs++] = *(struct graph_file *)key;
}

static void list_name(char *key, void *context)
{
    struct store_listing *listing = context;
    struct store_name *name = &listing->names[listing->n_names++];
    snprintf(name->name, sizeof name->name, "%s", key);
    snprintf(name->id, sizeof name->id, "%.64s", key - NAME_AT);
}

void store_listing_free(struct store_listing *listing)
{
    free(listing->graphs);
    free(listing->names);
    *listing = (struct store_listing){0};
}

bool store_list(struct store *store, struct store_listing *listing, struct service_error *error)
{
    struct store_index *index = &store->index;
    uv_mutex_lock(&index->lock);
    bool ok = refresh(store, false, error) &&
              (((listing->graphs = calloc(index->n_graphs + 1, sizeof *listing->graphs)) &&
                (listing->names = calloc(index->n_names + 1, sizeof *listing->names))) ||
               service_fail_no_memory(error));
    if (ok) {
        tree_each(&index->graphs, list_graph, listing);
        tree_each(&index->names, list_name, listing);
    }
    uv_mutex_unlock(&index->lock);
    return ok;
}
