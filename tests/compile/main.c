#include "graph/verify.h"
#include "suite.h"

struct trial compile_built(struct builder *b, struct value *out, tosa_compile_options options)
{
    tosa_error error;
    build_output(b, out);
    if (!graph_verify(b->graph, &error))
        fail_msg("%s", error.message);
    return trial_new(b, options);
}

void assert_agree(const struct trial *actual, const struct trial *expected,
                  struct tolerance tolerance)
{
    tosa_error why;
    assert_int_equal(expected->error.status, TOSA_OK);
    if (!trials_agree(actual, expected, tolerance, &why))
        fail_msg("%s", why.message);
}

int main(void)
{
    return test_passes() + test_runs() + test_memory() + test_models() + test_batches() +
               test_variables() + test_grains() >
           0;
}
