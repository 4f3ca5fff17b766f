/* The LSTM, unrolled. The integer one has INT8 outputs, and gates and cells of INT16. */
#include "import/tflite/ops/lstm.h"

#include "import/tflite/fixed_point.h"

static size_t peephole_of(const struct lstm *lstm, int gate)
{
    return lstm->first + PEEPHOLES + (size_t)min_int(gate, 2);
}

static bool has_peephole(struct translator *t, const struct lstm *lstm, int gate)
{
    return gate != CELL_GATE && tfl_has(t, peephole_of(lstm, gate));
}

static struct value *at_step(struct translator *t, const struct gate *gate, int64_t step)
{
    return tfl_slice_along(t, gate->from_input, 0, KNOWN(step), KNOWN(1));
}

/* Floats */

static struct value *optional(struct translator *t, size_t input)
{
    return tfl_has(t, input) ? tfl_real_weights(t, input) : NULL;
}

static void prepare_floats(struct translator *t, struct lstm *lstm, struct value *x)
{
    x = tfl_rounded_rows(t, x, lstm->first + FORGET_GATE);
    for (int i = !tfl_has(t, lstm->first); i < GATES; i++) {
        struct gate *gate = &lstm->gates[i];
        size_t recurrent = lstm->first + RECURRENT_WEIGHTS + i;
        gate->recurrent =
            tfl_byte(t, "diagonal") ? tfl_real_weights(t, recurrent) : tfl_matrix(t, recurrent);
        gate->peephole =
            has_peephole(t, lstm, i) ? tfl_real_weights(t, peephole_of(lstm, i)) : NULL;
        gate->norm = lstm->norms ? optional(t, lstm->norms + i) : NULL;
        gate->bias = tfl_real(t, lstm->first + BIASES + i);
        gate->from_input =
            tfl_pointwise(t, x, 0, tfl_matrix(t, lstm->first + i), gate->norm ? NULL : gate->bias);
    }
}

static struct value *mean_of(struct translator *t, struct value *x)
{
    return WITH(t, MUL, tfl_reduce(t, OP_REDUCE_SUM, x, 3), 1 / (double)x->shape[3]);
}

static struct value *float_gate(struct translator *t, const struct lstm *lstm, int which,
                                int64_t step)
{
    const struct gate *gate = &lstm->gates[which];
    struct value *x = tfl_byte(t, "diagonal")
                          ? MAP(t, MUL, lstm->output, gate->recurrent)
                          : tfl_pointwise(t, lstm->output, 0, gate->recurrent, NULL);
    x = MAP(t, ADD, x, at_step(t, gate, step));
    x = gate->peephole ? MAP(t, ADD, x, MAP(t, MUL, lstm->cell, gate->peephole)) : x;
    if (gate->norm) {
        x = MAP(t, SUB, x, mean_of(t, x));
        x = MAP(t, MUL, x, UNARY(t, RSQRT, WITH(t, ADD, mean_of(t, MAP(t, MUL, x, x)), 1e-8)));
        x = MAP(t, ADD, MAP(t, MUL, x, gate->norm), gate->bias);
    }
    return which == CELL_GATE ? tfl_fused(t, x) : UNARY(t, SIGMOID, x);
}

static struct value *clipped(struct translator *t, struct value *x, float bound)
{
    return bound > 0 ? tfl_clamp(t, x, -bound, bound) : x;
}

static void step_floats(struct translator *t, struct lstm *lstm, int64_t step)
{
    if (!tfl_byte(t, "diagonal"))
        lstm->output = tfl_rounded_rows(t, lstm->output, lstm->first + FORGET_GATE);
    struct value *forget = float_gate(t, lstm, FORGET_GATE, step);
    struct value *input = lstm->gates[INPUT_GATE].from_input
                              ? float_gate(t, lstm, INPUT_GATE, step)
                              : MAP(t, SUB, tfl_number(t, TOSA_FP32, 0, 1), forget);
    struct value *added = MAP(t, MUL, input, float_gate(t, lstm, CELL_GATE, step));
    lstm->cell =
        clipped(t, MAP(t, ADD, MAP(t, MUL, forget, lstm->cell), added), tfl_float(t, "cell_clip"));
    lstm->output = MAP(t, MUL, float_gate(t, lstm, OUTPUT_GATE, step), tfl_fused(t, lstm->cell));
    if (!lstm->projection)
        return;
    struct value *hidden = tfl_rounded_rows(t, lstm->output, lstm->first + PROJECTION);
    lstm->output = clipped(t, tfl_pointwise(t, hidden, 0, lstm->projection, lstm->projection_bias),
                           tfl_float(t, "projection_clip"));
}

/* Integers */

enum {
    GATE_WHOLE_BITS = 3,
    MAX_WHOLE_BITS = 6,
    SIGMOID_TABLE = LSTM_TABLES - 1,
    TABLE_SIZE = 1 << 16
};

struct integer_lstm {
    const struct tensor *output, *hidden;
    int cell_fraction, cell_whole; /* bits of the cell, and of the operand of its tanh */
    struct value *sigmoid, *gate_tanh, *cell_tanh;
};

/* The sigmoid, or the tanh of an operand with that many whole bits, for each INT16. */
static struct value *table_of(struct translator *t, int which)
{
    int16_t *table = t->lstm_tables[which] ? NULL : emit_alloc(t->b, TABLE_SIZE, sizeof *table);
    for (int x = INT16_MIN; table && x <= 0; x++) {
        int64_t y = which == SIGMOID_TABLE ? tfl_fixed_sigmoid(16, GATE_WHOLE_BITS, x)
                                           : tfl_fixed_tanh(16, which, x);
        table[min_int(-x, INT16_MAX) - INT16_MIN] =
            (int16_t)(which == SIGMOID_TABLE ? INT16_MAX - y : -y);
        table[x - INT16_MIN] = (int16_t)y;
    }
    t->lstm_tables[which] = table ? table : t->lstm_tables[which];
    return tfl_constant(t, TOSA_INT16, LIST_OF(int64_t, 1, TABLE_SIZE, 1), t->lstm_tables[which]);
}

static struct value *saturated(struct translator *t, struct value *x)
{
    return tfl_clamp(t, x, INT16_MIN, INT16_MAX);
}

/* From INT32 to INT16. */
static struct value *applied(struct translator *t, struct value *table, struct value *x)
{
    struct value *indices = RESHAPE(t, WITH(t, SUB, x, INT16_MIN), KNOWN(1), REST);
    return tfl_reshape_like(t, OP(t, GATHER, TOSA_INT16, NULL, table, indices), x);
}

static struct integer_lstm prepare_integers(struct translator *t, struct lstm *lstm,
                                            struct value *x)
{
    enum { HIDDEN = 4 };
    const float gate_scale = 0x1p-12F;
    const struct tensor *input = tfl_in(t, 0), *cell = tfl_in(t, lstm->state + 1);
    struct span intermediates = get_integers(t->frame.table, "intermediates", TOSA_INT32);
    struct integer_lstm q = {tfl_in(t, lstm->state), &t->no_tensor,
                             .cell_fraction =
                                 is_quantized(cell) ? (int)-lroundf(log2f(cell->scale)) : 0};
    if (intermediates.count != HIDDEN + 1 || q.cell_fraction < 1 || q.cell_fraction > 29 ||
        (lstm->norms && tfl_has(t, lstm->norms + FORGET_GATE))) {
        tfl_fail(t, TOSA_UNSUPPORTED,
                 "tosad has the integer LSTM only with gates of 16 bits and "
                 "without layer normalisation; convert this layer with float activations");
        return q;
    }
    q.hidden = tfl_tensor(t, intermediates, HIDDEN);
    q.sigmoid = table_of(t, SIGMOID_TABLE);
    q.gate_tanh = table_of(t, GATE_WHOLE_BITS);
    q.cell_whole = (int)clamp_int(15 - q.cell_fraction, 0, MAX_WHOLE_BITS);
    q.cell_tanh = table_of(t, q.cell_whole);
    for (int i = !tfl_has(t, lstm->first); i < GATES; i++) {
        struct gate *gate = &lstm->gates[i];
        size_t weights = lstm->first + i, recurrent = weights + RECURRENT_WEIGHTS;
        struct value *sums = tfl_pointwise(t, x, input->zero_point, tfl_matrix(t, weights),
                                           tfl_operand(t, weights + BIASES));
        gate->from_input = tfl_rescale(
            t, sums, tfl_ratio(t, tfl_in(t, weights)->scale * input->scale / gate_scale),
            (struct rescaling){TOSA_INT16});
        gate->recurrent = tfl_matrix(t, recurrent);
        gate->recurrent_ratio =
            tfl_ratio(t, tfl_in(t, recurrent)->scale * q.output->scale / gate_scale);
        if (has_peephole(t, lstm, i)) {
            gate->peephole = tfl_widen(t, tfl_operand(t, peephole_of(lstm, i)));
            gate->peephole_ratio = tfl_ratio(
                t, ldexp(tfl_in(t, peephole_of(lstm, i))->scale, -q.cell_fraction) / gate_scale);
        }
    }
    lstm->cell = tfl_widen(t, lstm->cell);
    return q;
}

static struct value *accumulated(struct translator *t, struct value *sum, struct value *x,
                                 struct ratio ratio)
{
    return saturated(t, MAP(t, ADD, sum, tfl_rescale(t, x, ratio, (struct rescaling){TOSA_INT32})));
}

static struct value *integer_gate(struct translator *t, const struct lstm *lstm,
                                  const struct integer_lstm *q, int which, int64_t step)
{
    const struct gate *gate = &lstm->gates[which];
    struct value *x = tfl_pointwise(t, lstm->output, q->output->zero_point, gate->recurrent, NULL);
    x = accumulated(t, tfl_widen(t, at_step(t, gate, step)), x, gate->recurrent_ratio);
    x = gate->peephole
            ? accumulated(t, x, MAP(t, MUL, lstm->cell, gate->peephole), gate->peephole_ratio)
            : x;
    return tfl_widen(t, applied(t, which == CELL_GATE ? q->gate_tanh : q->sigmoid, x));
}

static struct value *shifted_product(struct translator *t, struct value *x, struct value *y,
                                     int right)
{
    return tfl_rescale(t, MAP(t, MUL, x, y), ratio_away(right),
                       (struct rescaling){TOSA_INT32, .rounds_once = true});
}

/* The converter may give a cell a scale for which LiteRT has no tanh. It moves to the nearest. */
static struct value *tanh_of_cell(struct translator *t, const struct integer_lstm *q,
                                  struct value *cell)
{
    int left = 15 - q->cell_fraction - q->cell_whole;
    if (left > 0)
        cell = saturated(t, WITH(t, MUL, cell, 1 << left));
    return applied(t, q->cell_tanh, left < 0 ? tfl_scale(t, cell, ldexp(1, left)) : cell);
}

/* Ahead of a projection, LiteRT takes the hidden state's zero point with the other sign. */
static void step_integers(struct translator *t, struct lstm *lstm, const struct integer_lstm *q,
                          int64_t step)
{
    struct value *forget = integer_gate(t, lstm, q, FORGET_GATE, step);
    struct value *input = lstm->gates[INPUT_GATE].from_input
                              ? integer_gate(t, lstm, q, INPUT_GATE, step)
                              : MAP(t, SUB, tfl_number(t, TOSA_INT32, 0, INT16_MAX), forget);
    struct value *added =
        shifted_product(t, input, integer_gate(t, lstm, q, CELL_GATE, step), 30 - q->cell_fraction);
    lstm->cell = saturated(t, MAP(t, ADD, shifted_product(t, forget, lstm->cell, 15), added));
    lstm->cell = clipped(
        t, lstm->cell,
        truncf(fminf(tfl_float(t, "cell_clip") / tfl_in(t, lstm->state + 1)->scale, INT16_MAX)));

    struct value *x = MAP(t, MUL, integer_gate(t, lstm, q, OUTPUT_GATE, step),
                          tfl_widen(t, tanh_of_cell(t, q, lstm->cell)));
    int32_t zero = lstm->projection ? -q->hidden->zero_point : q->hidden->zero_point;
    lstm->output = tfl_rescale(t, x, tfl_ratio(t, (float)(0x1p-30 / q->hidden->scale)),
                               (struct rescaling){TOSA_INT8, .output_zero = zero});
    if (!lstm->projection)
        return;
    x = tfl_pointwise(t, lstm->output, zero, lstm->projection, lstm->projection_bias);
    x = tfl_requantize(
        t, x, tfl_in(t, lstm->first + PROJECTION)->scale * q->hidden->scale / q->output->scale,
        q->output);
    lstm->output =
        clipped(t, x, truncf(fminf(tfl_float(t, "projection_clip") / q->output->scale, INT8_MAX)));
}

struct value *tfl_lstm(struct translator *t, struct lstm lstm, struct value *x, bool backwards)
{
    bool integers = x->dtype == TOSA_INT8;
    int64_t steps = tfl_fixed(t, tfl_size(t, x, 0));
    lstm.output = tfl_read_state(t, lstm.state);
    lstm.cell = tfl_read_state(t, lstm.state + 1);
    if (tfl_has(t, lstm.first + PROJECTION)) {
        lstm.projection = tfl_matrix(t, lstm.first + PROJECTION);
        lstm.projection_bias = optional(t, lstm.first + PROJECTION_BIAS);
    }
    struct integer_lstm q = {0};
    if (integers)
        q = prepare_integers(t, &lstm, x);
    else
        prepare_floats(t, &lstm, x);
    struct value **outputs = emit_alloc(t->b, steps, sizeof *outputs);
    for (int64_t i = 0; i < steps && !t->b->failed; i++) {
        int64_t step = backwards ? steps - 1 - i : i;
        if (integers)
            step_integers(t, &lstm, &q, step);
        else
            step_floats(t, &lstm, step);
        outputs[step] = lstm.output;
    }
    tfl_write_state(t, lstm.state, lstm.output);
    tfl_write_state(t, lstm.state + 1, lstm.cell);
    return tfl_concat(t, 0, steps, outputs);
}
