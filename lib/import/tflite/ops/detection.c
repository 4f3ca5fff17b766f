/* The operators that end detectors. Each has a node of its own. */
#include "graph/ops/detection.h"

#include "import/tflite/quantize.h"

/* A `fallback` that is not a number means that the option must be there. */
static double read_option(struct translator *t, const char *name, double fallback)
{
    double number = fallback;
    if (!tfl_flex_number(tfl_read_custom_options(t->frame.table), name, &number))
        number = fallback;
    if (fabs(number) <= INT32_MAX)
        return number;
    tfl_fail(t, TOSA_INVALID, "its option %s is missing or out of range", name);
    return 0;
}

static struct value *post_process(struct translator *t, UNUSED int variant)
{
    struct graph_builder *b = t->b;
    int32_t *counts = emit_alloc(b, DETECTION_COUNTS, sizeof *counts);
    float *reals = emit_alloc(b, DETECTION_REALS, sizeof *reals);
    if (!reals)
        return NULL;
    counts[DETECTION_CLASSES] = (int32_t)read_option(t, "num_classes", NAN);
    counts[DETECTION_MOST] = (int32_t)read_option(t, "max_detections", NAN);
    counts[DETECTION_CLASSES_EACH] = (int32_t)read_option(t, "max_classes_per_detection", NAN);
    counts[DETECTION_MOST_OF_CLASS] = (int32_t)read_option(t, "detections_per_class", 100);
    counts[DETECTION_BY_CLASS] = read_option(t, "use_regular_nms", false) != 0;
    static const char *const names[DETECTION_REALS] = {
        "y_scale", "x_scale", "h_scale", "w_scale", "nms_score_threshold", "nms_iou_threshold"};
    for (size_t i = 0; i < DETECTION_REALS; i++)
        reals[i] = (float)read_option(t, names[i], i == DETECTION_LEAST_SCORE ? 0 : NAN);

    struct value *in[] = {tfl_real(t, 0), tfl_real(t, 1), tfl_real(t, 2),
                          tfl_constant(t, TOSA_INT32, LIST_OF(int64_t, DETECTION_COUNTS), counts),
                          tfl_constant(t, TOSA_FP32, LIST_OF(int64_t, DETECTION_REALS), reals)};
    tfl_fixed(t, tfl_size(t, in[0], 0));
    struct value *out[4];
    for (size_t i = 0; i < COUNT_OF(out); i++)
        out[i] = emit_result(b, "", TOSA_FP32, -1, NULL);
    tfl_node(t, OP_DETECTION_POSTPROCESS, NULL, COUNT_OF(in), in, COUNT_OF(out), out);
    for (size_t i = 0; i < COUNT_OF(out) && !b->failed; i++)
        tfl_give(t, i, out[i]);
    tfl_out(t, 1)->holds_classes = true;
    return NULL;
}

/* Only the soft one has a sigma, and gives scores. */
static struct value *suppress(struct translator *t, int soft)
{
    enum { MOST = 2, REALS };
    struct value *reals[SUPPRESSION_REALS];
    for (size_t i = 0; i < SUPPRESSION_REALS; i++)
        reals[i] = soft || i != SUPPRESSION_SIGMA ? RESHAPE(t, tfl_real(t, REALS + i), KNOWN(1))
                                                  : tfl_number(t, TOSA_FP32, 1, 0);
    struct size most = tfl_entry(t, MOST, 0);
    struct value *in[] = {tfl_real(t, 0), tfl_real(t, 1),
                          tfl_concat(t, 0, SUPPRESSION_REALS, reals), tfl_shape(t, 1, &most)};
    struct value *out[3];
    for (size_t i = 0; i < COUNT_OF(out); i++)
        out[i] = emit_result(t->b, "", i == 1 ? TOSA_FP32 : TOSA_INT32, -1, NULL);
    if (!tfl_node(t, OP_NON_MAX_SUPPRESSION, NULL, COUNT_OF(in), in, COUNT_OF(out), out))
        return NULL;
    if (soft)
        tfl_give(t, 1, out[1]);
    tfl_give(t, soft ? 2 : 1, out[2]);
    return out[0];
}

const struct builtin tfl_detection_ops[] = {
    {"TFLite_Detection_PostProcess", post_process},
    {"NON_MAX_SUPPRESSION_V4", suppress, .variant = false},
    {"NON_MAX_SUPPRESSION_V5", suppress, .variant = true},
    {0},
};
