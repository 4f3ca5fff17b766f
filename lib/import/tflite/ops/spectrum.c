/* The Fourier transform of audio, and the parts of its complex result. */
#include "import/tflite/spell.h"

/* The last two axes are cut or padded to the transform's lengths. */
static struct value *real_transform(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 0);
    for (int axis = -2; axis < 0; axis++) {
        struct size size = tfl_size(t, x, axis), length = KNOWN(tfl_known(t, 1, axis + 2));
        struct size missing = SIZE(t, MAX, SIZE(t, SUB, length, size), KNOWN(0));
        x = tfl_slice_along(t, tfl_pad_along(t, x, axis, KNOWN(0), missing), axis, KNOWN(0),
                            length);
    }
    struct sizes sizes = tfl_sizes(t, x);
    x = RESHAPE(t, x, REST, tfl_size(t, x, -2), tfl_size(t, x, -1));
    struct value *parts[] = {emit_result(t->b, "", TOSA_FP32, -1, NULL),
                             emit_result(t->b, "", TOSA_FP32, -1, NULL)};
    if (!tfl_node(t, OP_RFFT2D, NULL, 1, &x, 2, parts))
        return NULL;
    sizes.at[sizes.count - 1] = tfl_size(t, parts[0], 2);
    tfl_give(t, 0, tfl_reshape(t, parts[0], sizes.count, sizes.at));
    tfl_out(t, 0)->imaginary = tfl_reshape(t, parts[1], sizes.count, sizes.at);
    return NULL;
}

static struct value *part(struct translator *t, int imaginary)
{
    const struct tensor *in = tfl_in(t, 0);
    if (!in->imaginary)
        return tfl_fail(t, TOSA_INVALID, "its input is not complex");
    return imaginary ? in->imaginary : in->value;
}

static struct value *magnitude(struct translator *t, UNUSED int variant)
{
    struct value *x = part(t, false), *y = part(t, true);
    return tfl_sqrt(t, MAP(t, ADD, MAP(t, MUL, x, x), MAP(t, MUL, y, y)));
}

const struct builtin tfl_spectrum_ops[] = {
    {"RFFT2D", real_transform},
    {"REAL", part, .variant = false},
    {"IMAG", part, .variant = true},
    {"COMPLEX_ABS", magnitude},
    {0},
};
