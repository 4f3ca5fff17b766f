#include "graph/ops/kernel.h"

static void set_coordinates(int rank, const int64_t shape[], size_t element, int64_t index[])
{
    for (int axis = rank - 1; axis >= 0 && element > 0; axis--) {
        index[axis] = (int64_t)(element % (size_t)shape[axis]);
        element /= (size_t)shape[axis];
    }
}

static void measure_row(struct rows *row)
{
    row->count = (size_t)min_int(row->shape[row->last] - row->index[row->last],
                                 (int64_t)(row->end - row->at));
}

struct rows rows_shaped(const struct op_call *call, int rank, const int64_t shape[])
{
    struct rows row = {
        .at = call->begin, .shape = {1}, .last = max_int(rank - 1, 0), .end = call->end};
    memcpy(row.shape, shape, (size_t)rank * sizeof *shape);
    set_coordinates(rank, shape, row.at, row.index);
    measure_row(&row);
    return row;
}

struct rows rows_of(const struct op_call *call)
{
    return rows_shaped(call, call->node->out[0]->rank, call->node->out[0]->shape);
}

void rows_next(struct rows *row)
{
    row->at += row->count;
    row->index[row->last] = 0;
    for (int axis = row->last - 1; axis >= 0 && ++row->index[axis] == row->shape[axis]; axis--)
        row->index[axis] = 0;
    measure_row(row);
}

struct strides strides_of(int rank, const int64_t shape[])
{
    struct strides strides = {{0}};
    int64_t inner = 1;
    for (int axis = rank - 1; axis >= 0; inner *= shape[axis--])
        strides.along[axis] = shape[axis] > 1 ? inner : 0;
    return strides;
}

static inline void copy_strided(char *to, const char *from, int64_t step, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + (int64_t)(i * size) * step, size);
}

static void copy_piece(char *to, const char *from, int64_t step, size_t count, size_t size)
{
    if (step == 1)
        memmove(to, from, count * size);
    else if (size == 1)
        copy_strided(to, from, step, count, 1);
    else if (size == 2)
        copy_strided(to, from, step, count, 2);
    else if (size == 4)
        copy_strided(to, from, step, count, 4);
    else
        copy_strided(to, from, step, count, 8);
}

void copy_elements(const struct op_call *call, size_t to, size_t operand, int64_t from,
                   int64_t step, size_t count)
{
    size_t size = tosa_dtype_size(call->node->out[0]->dtype);
    for (size_t done = 0, piece; done < count; done += piece) {
        piece = (size_t)min_int((int64_t)(count - done), POLL_TERMS);
        copy_piece((char *)call->out[0] + (to + done) * size,
                   (const char *)call->in[operand] + (size_t)(from + (int64_t)done * step) * size,
                   step, piece, size);
        if (!spend(call, piece))
            return;
    }
}

bool unpredictable(const struct op_call *call, const struct value *value, size_t element,
                   const char *format, ...)
{
    tosa_error cause = {0};
    va_list arguments;
    va_start(arguments, format);
    error_vappend(&cause, format, arguments);
    va_end(arguments);
    int64_t index[TOSA_MAX_RANK] = {0};
    set_coordinates(value->rank, value->shape, element, index);
    return FAIL_NODE(call->node, call->error, TOSA_UNPREDICTABLE, "%s at element %zu, %s, of %s",
                     cause.message, element, shape_text(value->rank, index).text,
                     value_label(value).text);
}
