#include "import/import.h"

static bool detect(struct file file)
{
    return file_has_mark(file, 4, "TFL3");
}

static bool read_model(struct graph_builder *b, struct file file)
{
    (void)file;
    return emit_fail(b, TOSA_MALFORMED,
                     "this is not a TOSA graph: it is a TFLite model; convert it first");
}

const struct front_end tflite_front_end = {"tflite", detect, read_model};
