#include "runtime/state.h"

#include <inttypes.h>
#include <string.h>

#include "graph/ops/kernel.h"

/* The first byte of a variable's place in the journal. */
enum entry { UNTOUCHED, WAS_UNWRITTEN, WHOLE_SAVED, ROWS_SAVED };

struct state state_open(const tosa_plan *plan, void *given, char *spare)
{
    for (size_t i = 0; i < plan->n_variables; i++)
        spare[plan->variables[i].offset] = UNTOUCHED; /* which in a state means unwritten */
    return (struct state){plan, given ? given : spare, given ? spare : NULL};
}

static char *data_in(char *bytes, const struct stored *variable)
{
    return bytes + variable->offset + VARIABLE_HEADER;
}

const void *state_value(const struct state *state, const struct stored *variable)
{
    return state->bytes[variable->offset] ? data_in(state->bytes, variable) : variable->initial;
}

static void copy_bytes(void *to, const void *from, size_t size)
{
    if (size && to != from)
        memcpy(to, from, size);
}

/* Notes the first change of a variable in this run. Returns where to save what it overwrites, or
 * NULL if there is no need to. */
static char *open_entry(const struct state *state, const struct stored *variable, enum entry kind)
{
    bool was_written = state->bytes[variable->offset];
    state->bytes[variable->offset] = true;
    if (!state->journal || state->journal[variable->offset] != UNTOUCHED)
        return NULL;
    state->journal[variable->offset] = (char)(was_written ? kind : WAS_UNWRITTEN);
    return was_written ? data_in(state->journal, variable) : NULL;
}

static void write_whole(const struct state *state, const struct stored *variable, const void *value)
{
    char *saved = open_entry(state, variable, WHOLE_SAVED), *data = data_in(state->bytes, variable);
    if (saved)
        copy_bytes(saved, data, variable->size);
    copy_bytes(data, value, variable->size);
}

/* Replaces the row that an index names with `row`, and first copies it to `saved` unless NULL. */
static void replace_row(const struct update *update, char *data, size_t at, int64_t index,
                        const char *row, char *saved)
{
    size_t first = (at / update->n_indices * update->n_rows + (size_t)index) * update->row_size;
    for (size_t i = 0; i < update->row_size; i += update->run_size) {
        size_t offset = stride_offset(update->rank, update->axes, first + i);
        if (saved)
            memcpy(saved + i, data + offset, update->run_size);
        memcpy(data + offset, row + i, update->run_size);
    }
}

static bool check_indices(const struct node *node, const struct work *work)
{
    const struct value *indices = node->in[1];
    int64_t last = node->in[0]->shape[1] - 1;
    for (size_t at = 0, count = value_count(indices); at < count; at++) {
        int64_t index = load_int(indices->dtype, work->in[0], at);
        if (index < 0 || index > last)
            return unpredictable(&(struct op_call){node, .error = work->error}, indices, at,
                                 "the index %" PRId64 " is outside the range 0 to %" PRId64, index,
                                 last);
    }
    return true;
}

/* The journal gets the indices, and then the rows that they named. */
static bool update_rows(const struct state *state, const struct stored *variable,
                        const struct work *work)
{
    const struct update *update = variable->update;
    const struct value *indices = update->node->in[1];
    if (!check_indices(update->node, work))
        return false;
    char *data = data_in(state->bytes, variable);
    copy_bytes(data, state_value(state, variable), variable->size);
    char *saved = open_entry(state, variable, ROWS_SAVED);
    if (saved) {
        copy_bytes(saved, work->in[0], value_size(indices));
        saved += value_size(indices);
    }
    for (size_t at = 0, count = value_count(indices); at < count; at++)
        replace_row(update, data, at, load_int(indices->dtype, work->in[0], at),
                    (const char *)work->in[1] + at * update->row_size,
                    saved ? saved + at * update->row_size : NULL);
    return true;
}

/* The last goes first, as indices may repeat. */
static void restore_rows(const struct update *update, char *data, const char *saved)
{
    const struct value *indices = update->node->in[1];
    const char *rows = saved + value_size(indices);
    for (size_t at = value_count(indices); at-- > 0;)
        replace_row(update, data, at, load_int(indices->dtype, saved, at),
                    rows + at * update->row_size, NULL);
}

void state_roll_back(const struct state *state)
{
    for (size_t i = 0; state->journal && i < state->plan->n_variables; i++) {
        const struct stored *variable = &state->plan->variables[i];
        char *data = data_in(state->bytes, variable), *saved = data_in(state->journal, variable);
        enum entry entry = (enum entry)state->journal[variable->offset];
        if (entry == WAS_UNWRITTEN)
            memset(state->bytes + variable->offset, 0, VARIABLE_HEADER + variable->size);
        else if (entry == WHOLE_SAVED)
            copy_bytes(data, saved, variable->size);
        else if (entry == ROWS_SAVED)
            restore_rows(variable->update, data, saved);
    }
}

bool state_access(const struct state *state, const struct control *control, const struct work *work)
{
    const struct stored *variable = control->variable;
    if (control->action == WRITE_VARIABLE) {
        write_whole(state, variable, work->in[0]);
        return true;
    }
    const void *value = state_value(state, variable);
    if (!value)
        return FAIL_NODE(control->node, work->error, TOSA_UNPREDICTABLE,
                         "the variable \"%s\" has no initial value, and is not written yet",
                         variable->name);
    if (control->action == UPDATE_VARIABLE)
        return update_rows(state, variable, work);
    copy_bytes(work->out[0], value, variable->size);
    return true;
}
