#include "kernels/cases.h"

const struct kernel_case tensor_cases[] = {
    {0},
};
