#include "import/naming.h"

#include "tensor/text.h"

char *clean_text(struct pool *pool, const void *text, size_t size)
{
    char *copy = pool_string(pool, text, size);
    for (size_t at = 0; copy && (at += utf8_span(copy + at)) < size;)
        copy[at] = '?';
    return copy;
}

const char *import_text(struct graph_builder *b, const void *text, size_t size)
{
    const char *copy = emit_checked(b, clean_text(&b->graph->pool, text, size));
    return copy ? copy : "";
}

struct value *import_output(struct graph_builder *b, struct value *value, const char *name,
                            const tosa_annotation *annotation)
{
    /* An annotation, if only an empty one, marks the values that are outputs already. */
    static const tosa_annotation none;
    if (value && (!value->producer || value->annotation)) {
        struct value *copy = emit_result(b, "", value->dtype, value->rank, value->shape);
        if (copy)
            copy->declared_unsigned = value->declared_unsigned;
        value = emit_unchecked(b, OP_IDENTITY, NULL, 1, &value, 1, &copy) ? copy : NULL;
    }
    if (value) {
        value->name = name;
        value->annotation = annotation ? annotation : &none;
    }
    emit_output(b, value);
    return b->failed ? NULL : value;
}

static void settle(struct graph_builder *b, const char *word, size_t count,
                   struct value *const values[])
{
    struct names taken = {0};
    for (size_t i = 0; i < count && !b->failed; i++) {
        struct value *value = values[i];
        if (!*value->name || names_find(&taken, value->name))
            value->name = emit_text(b, "%s_%zu", word, i);
        if (names_find(&taken, value->name)) /* a name of the file's looks like one of ours */
            value->name = emit_text(b, "%s_%zu_%zu", word, i, value->id);
        void **slot = emit_checked(b, names_slot(&taken, &b->scratch, value->name));
        if (slot && *slot)
            emit_fail(b, TOSA_INVALID, "two %ss have the name '%s'", word, value->name);
        else if (slot)
            *slot = value;
    }
}

void import_settle_names(struct graph_builder *b)
{
    if (b->failed)
        return;
    settle(b, "input", b->block->n_inputs, b->block->inputs);
    settle(b, "output", b->block->n_outputs, b->block->outputs);
}
