#include <tosa/tosa.h>

#include "config.h"

const char *tosa_version(void)
{
    return PACKAGE_VERSION;
}
