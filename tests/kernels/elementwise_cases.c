#include "kernels/cases.h"

const struct kernel_case elementwise_cases[] = {
    {0},
};
