/* One direction of an LSTM. Each of its tensors is [steps, batch, 1, width], to suit a convolution.
 */
#pragma once

#include "import/tflite/ops/window.h"

enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, GATES };

/* Where a layer's operands are, from its first. All but the last two come for each gate in turn;
 * the cell's has no peephole. */
enum {
    INPUT_WEIGHTS = 0,
    RECURRENT_WEIGHTS = 4,
    PEEPHOLES = 8,
    BIASES = 11,
    PROJECTION = 15,
    PROJECTION_BIAS = 16
};

struct gate {
    struct value
        *from_input; /* for all steps; NULL for an input gate that is coupled to forgetting */
    struct value *recurrent, *peephole, *norm, *bias;
    struct ratio recurrent_ratio, peephole_ratio;
};

struct lstm {
    size_t first, state, norms; /* operands; `norms` is 0 if there are none */
    struct gate gates[GATES];
    struct value *projection, *projection_bias;
    struct value *output, *cell; /* of the last step */
};

/* Runs all steps of `x`, and leaves the last state in its variables. */
struct value *tfl_lstm(struct translator *t, struct lstm lstm, struct value *x, bool backwards);

/* Weights [O, C] for tfl_pointwise: as they are for an INT8 input, and else in FP32. */
struct value *tfl_matrix(struct translator *t, size_t input);

/* A variable [batch, width] as one step, and back. */
struct value *tfl_read_state(struct translator *t, size_t input);
void tfl_write_state(struct translator *t, size_t input, struct value *state);
