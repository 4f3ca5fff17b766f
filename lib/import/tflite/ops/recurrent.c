/* Layers with a state, which is a variable: a session keeps it from one run to the next. */
#include "import/tflite/ops/lstm.h"

struct value *tfl_matrix(struct translator *t, size_t input)
{
    struct value *w =
        tfl_in(t, 0)->dtype == TOSA_INT8 ? tfl_operand(t, input) : tfl_real_weights(t, input);
    return RESHAPE(t, w, tfl_size(t, w, 0), KNOWN(1), KNOWN(1), tfl_size(t, w, 1));
}

struct value *tfl_read_state(struct translator *t, size_t input)
{
    struct value *state = tfl_operand(t, input);
    return RESHAPE(t, state, KNOWN(1), REST, KNOWN(1), tfl_size(t, state, -1));
}

void tfl_write_state(struct translator *t, size_t input, struct value *state)
{
    struct value *old = tfl_operand(t, input);
    tfl_update(t, input, tfl_reshape_like(t, tfl_cast(t, state, old->dtype), old));
}

static bool is_time_major(struct translator *t)
{
    /* Only the bidirectional LSTM has it as its default. */
    bool fallback =
        table_defines(t->frame.options, "merges") && table_defines(t->frame.options, "cell_clip");
    return get_integer_or(t->frame.options, "time_major", TOSA_BOOL, fallback);
}

/* An operand as [steps, batch, 1, width]. One of rank 2 is a single step. */
static struct value *read_sequence(struct translator *t, size_t input)
{
    struct value *x = tfl_operand(t, input);
    x = x->rank == 2       ? tfl_expand(t, x, 0)
        : is_time_major(t) ? tfl_ranked(t, input, 3)
                           : TRANSPOSE(t, x, 1, 0, 2);
    tfl_fixed(t, tfl_size(t, x, 1));
    return tfl_expand(t, x, 2);
}

static struct value *as_result(struct translator *t, struct value *y)
{
    y = tfl_squeeze(t, y, 2);
    return tfl_operand(t, 0)->rank == 2 ? tfl_squeeze(t, y, 0)
           : is_time_major(t)           ? y
                                        : TRANSPOSE(t, y, 1, 0, 2);
}

static struct value *lstm(struct translator *t, UNUSED int variant)
{
    if (tfl_byte(t, "basic"))
        return tfl_fail(t, TOSA_UNSUPPORTED,
                        "tosad lacks its basic kernel; convert the model again");
    return as_result(t, tfl_lstm(t, (struct lstm){1, 18, 20}, read_sequence(t, 0), false));
}

/* In a stack of bidirectional layers, the second direction has an input of its own. */
static struct value *second_sequence(struct translator *t, size_t input, size_t weights)
{
    if (tfl_has(t, weights))
        return tfl_fail(t, TOSA_UNSUPPORTED,
                        "tosad lacks its auxiliary weights; convert each direction alone");
    return read_sequence(t, tfl_has(t, input) ? input : 0);
}

static struct value *give_directions(struct translator *t, struct value *forwards,
                                     struct value *backwards)
{
    if (tfl_byte(t, "merges"))
        return as_result(t, tfl_concat(t, 3, LIST_OF(struct value *, forwards, backwards)));
    tfl_give(t, 1, as_result(t, backwards));
    return as_result(t, forwards);
}

static struct value *bidirectional_lstm(struct translator *t, UNUSED int variant)
{
    struct value *second = second_sequence(t, 39, 40 + FORGET_GATE);
    struct value *forwards = tfl_lstm(t, (struct lstm){1, 35}, read_sequence(t, 0), false);
    return give_directions(t, forwards, tfl_lstm(t, (struct lstm){18, 37}, second, true));
}

/* A direction has four operands, from `first` on. */
static struct value *rnn_direction(struct translator *t, struct value *x, size_t first,
                                   bool backwards)
{
    enum { WEIGHTS, RECURRENT, BIAS, STATE };
    x = tfl_rounded_rows(t, x, first + WEIGHTS);
    x = tfl_pointwise(t, x, 0, tfl_matrix(t, first + WEIGHTS), tfl_real(t, first + BIAS));
    struct value *recurrent = tfl_matrix(t, first + RECURRENT);
    struct value *state = tfl_read_state(t, first + STATE);
    int64_t steps = tfl_fixed(t, tfl_size(t, x, 0));
    struct value **outputs = emit_alloc(t->b, steps, sizeof *outputs);
    for (int64_t i = 0; i < steps && !t->b->failed; i++) {
        int64_t step = backwards ? steps - 1 - i : i;
        state = tfl_rounded_rows(t, state, first + RECURRENT);
        state = MAP(t, ADD, tfl_pointwise(t, state, 0, recurrent, NULL),
                    tfl_slice_along(t, x, 0, KNOWN(step), KNOWN(1)));
        outputs[step] = state = tfl_fused(t, state);
    }
    tfl_write_state(t, first + STATE, state);
    return tfl_concat(t, 0, steps, outputs);
}

static struct value *rnn(struct translator *t, UNUSED int variant)
{
    return as_result(t, rnn_direction(t, read_sequence(t, 0), 1, false));
}

static struct value *bidirectional_rnn(struct translator *t, UNUSED int variant)
{
    struct value *second = second_sequence(t, 9, 10);
    struct value *forwards = rnn_direction(t, read_sequence(t, 0), 1, false);
    return give_directions(t, forwards, rnn_direction(t, second, 5, true));
}

/* Each filter remembers its last results, and weighs them by their age. A unit sums some filters.
 */
static struct value *svdf(struct translator *t, UNUSED int variant)
{
    enum { FEATURES = 1, TIME, BIAS, STATE };
    const struct tensor *in = tfl_in(t, 0), *kept = tfl_in(t, STATE), *out = tfl_out(t, 0);
    bool integers = is_quantized(in);
    struct value *weights =
        integers ? tfl_widen(t, tfl_operand(t, TIME)) : tfl_real_weights(t, TIME);
    struct size filters = tfl_size(t, weights, 0), memory = tfl_size(t, weights, 1);
    struct value *x = tfl_rounded_rows(t, read_sequence(t, 0), FEATURES);
    x = tfl_pointwise(t, x, in->zero_point, tfl_matrix(t, FEATURES), NULL);
    x = integers ? tfl_requantize(t, x, in->scale * tfl_in(t, FEATURES)->scale / kept->scale, kept)
                 : x;
    x = tfl_concat(t, 2,
                   LIST_OF(struct value *, RESHAPE(t, tfl_operand(t, STATE), REST, filters, memory),
                           RESHAPE(t, x, REST, filters, KNOWN(1))));
    x = tfl_slice_along(t, x, 2, KNOWN(1), REST);
    tfl_write_state(t, STATE, x);

    struct size batch = tfl_size(t, x, 0), terms = SIZE(t, MUL, memory, KNOWN(tfl_int(t, "rank")));
    x = integers ? WITH(t, SUB, tfl_widen(t, x), kept->zero_point) : x;
    x = tfl_squeeze(
        t, tfl_reduce(t, OP_REDUCE_SUM, RESHAPE(t, MAP(t, MUL, x, weights), batch, REST, terms), 2),
        2);
    x = tfl_has(t, BIAS) ? MAP(t, ADD, x, tfl_operand(t, BIAS)) : x;
    return integers ? tfl_requantize(t, x, kept->scale * tfl_in(t, TIME)->scale / out->scale, out)
                    : tfl_fused(t, x);
}

const struct builtin tfl_recurrent_ops[] = {
    {"LSTM", lstm, "activation cell_clip projection_clip basic asymmetric"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm,
     "activation cell_clip projection_clip time_major asymmetric diagonal"},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm,
     "activation cell_clip projection_clip merges time_major asymmetric"},
    {"RNN", rnn, "activation asymmetric"},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", rnn, "time_major activation asymmetric"},
    {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn, "time_major activation merges asymmetric"},
    {"SVDF", svdf, "rank activation asymmetric"},
    {0},
};
