/* What convolutions, pools and recurrent layers share. */
#pragma once

#include "import/tflite/dynamic.h"

enum { SAME, VALID };

/* How a window moves over the spatial axes, which follow the batch. */
struct sliding {
    int axes;
    int64_t kernel[3];
    struct attributes attr; /* with the strides and the dilations */
    struct size padding[6];
    bool open; /* the padding is not in `attr`, since it depends on an open dimension */
};

/* Reads the options, and works out the padding. Returns `x` without any border that the window
 * never reaches, since TOSA has it cover its input exactly. */
struct value *tfl_slide(struct translator *t, struct value *x, struct sliding *sliding);

/* The sums of a 1x1 convolution with weights [O, 1, 1, C]. `bias` may be NULL. */
struct value *tfl_pointwise(struct translator *t, struct value *x, int32_t zero_point,
                            struct value *weights, struct value *bias);
