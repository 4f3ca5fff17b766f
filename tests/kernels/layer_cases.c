#include "kernels/cases.h"

const struct kernel_case layer_cases[] = {
    {0},
};
