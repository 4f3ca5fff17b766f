/* Which TOSA a file is: by its header or, since old writers left that empty, by its structure. */
#include "import/flatbuffer/reader.h"

#define ROOT_FIELDS "version regions software_version compatibility"

static struct table first_of(struct table table, const char *list_name, const char *fields)
{
    struct list list = get_list(table, list_name);
    return next_table(&list, fields);
}

/* Before 0.60 the root lists blocks. In a binary, only their further fields tell them from regions.
 */
static bool has_regions(struct source *source)
{
    struct table root = {source, source->root, ROOT_FIELDS};
    if (source->outline)
        return table_has(root, "regions");
    struct table first = first_of(root, "regions", schema_0.block_fields);
    return !table_has(first, "tensors") && !table_has(first, "outputs");
}

/* Before 0.30 an operator had one more field, which held the zero points. */
static bool has_quant_info(struct table root)
{
    struct table block = first_of(root, "blocks", schema_0.block_fields);
    for (struct list list = get_list(block, "operators"); list_has_more(&list);)
        if (table_has(next_table(&list, "- - - - - quant_info_type"), "quant_info_type"))
            return true;
    return false;
}

/* The drafts of 1.0.0 numbered everything otherwise, under the header that the release still has.
 * Only the release numbers an attribute's type as its operator, and lists shapes. */
static bool has_draft_layout(struct table root)
{
    const struct schema *schema = &schema_1;
    struct table block =
        first_of(first_of(root, "regions", "name blocks"), "blocks", schema->block_fields);
    if (table_has(block, "shapes"))
        return false;
    /* Text has names for numbers, so there only one such as PoolAttribute gives a draft away. */
    bool draft = !root.source->outline && block.place;
    for (struct list list = get_list(block, "operators"); list_has_more(&list);) {
        struct table table = next_table(&list, schema->operator_fields);
        size_t type = get_operator(schema, table, "attribute_type", TOSA_UINT8);
        if (type && type == get_operator(schema, table, "op", TOSA_UINT32) &&
            type < schema->n_operators)
            return false;
        draft |= type >= schema->n_operators;
    }
    return draft;
}

/* A writer flags each feature that an older reader would misread. */
static void check_features(struct table root)
{
    enum {
        KNOWN = 3
    }; /* none; block-scaled tensor types, refused where they occur; unsigned CAST */
    struct table table = get_table(root, "compatibility", "min_reader_version features");
    uint64_t unknown = (uint64_t)get_integer(table, "features", TOSA_INT64) >> KNOWN;
    if (unknown)
        source_fail(root.source, TOSA_UNSUPPORTED,
                    "the graph needs bit %d of compatibility.features, which is not supported",
                    KNOWN + __builtin_ctzll(unknown));
    skip_fields(table);
    skip_fields(root);
}

struct header {
    int major, minor, patch; /* -1 where left out */
    bool draft;
};

static int get_part(struct table table, const char *name)
{
    return table_has(table, name) ? (int)max_int(get_integer(table, name, TOSA_INT32), -1) : -1;
}

static struct header read_header(struct table root)
{
    struct table table = get_table(root, "version", "_major _minor _patch _draft");
    struct header header = {get_part(table, "_major"), get_part(table, "_minor"),
                            get_part(table, "_patch"), get_bool(table, "_draft")};
    /* From 0.70 on, the flag's default is true. */
    header.draft |= !table_has(table, "_draft") && (header.major > 0 || header.minor >= 70);
    return header;
}

static const char *refusal(struct table root, struct header header)
{
    if (header.major > 1)
        return "is later than any that is supported";
    if (header.major == 1
            ? header.minor <= 0 && header.patch <= 0 && header.draft && has_draft_layout(root)
            : header.minor > 80)
        return "has one of the draft layouts between 0.80 and 1.0, which are not supported; "
               "export the graph again";
    if (header.major < 1 && header.minor >= 0 && header.minor < 30)
        return "is older than 0.30, the first that is supported";
    return NULL;
}

static void take_header(struct reader *reader, struct header header)
{
    const char *problem = refusal(reader->root, header);
    /* Arm's tools flag their files of the 1.0 releases as drafts too. */
    bool draft = header.draft && (header.major != 1 || header.minor > 0 || problem);
    int major = (int)max_int(header.major, 0), minor = (int)max_int(header.minor, 0);
    char *text = pool_printf(reader->source.pool, "%d.%d.%d%s", major, minor,
                             (int)max_int(header.patch, 0), draft ? "-draft" : "");
    if (source_allocated(&reader->source, text) && problem)
        source_fail(&reader->source, TOSA_UNSUPPORTED, "this graph's TOSA %s %s", text, problem);
    reader->graph->info.version = text;
    reader->version = major ? VERSION_1_0 + (minor > 0) : minor;
    reader->oldest =
        reader->version == 31 ? 30 : reader->version; /* the draft changed as it went */
}

bool read_version(struct reader *reader)
{
    struct source *source = &reader->source;
    bool regions = has_regions(source);
    reader->root = (struct table){source, source->root, regions ? ROOT_FIELDS : "version blocks"};
    if (source->outline && !regions && !table_has(reader->root, "blocks"))
        return source_fail(source, TOSA_MALFORMED, NOT_A_GRAPH ": it has no regions or blocks");
    source->doubtful = false;

    struct header header = read_header(reader->root);
    if (header.major > 0 || header.minor >= 0) {
        take_header(reader, header);
    } else {
        reader->graph->info.version = regions ? "0.60.0" : "0.30-0.50";
        reader->oldest = regions ? 60 : 30;
        reader->version = regions ? 60 : 50;
        if (!regions && has_quant_info(reader->root))
            source_fail(source, TOSA_UNSUPPORTED,
                        "this graph's TOSA is older than 0.30, the first that is supported");
    }
    reader->schema = reader->version < VERSION_1_0 ? &schema_0 : &schema_1;
    check_features(reader->root);
    return !source->failed;
}
