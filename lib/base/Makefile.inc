libtosa_core_la_SOURCES += \
    lib/base/arith.h \
    lib/base/cache.c lib/base/cache.h \
    lib/base/element.c lib/base/element.h \
    lib/base/error.c lib/base/error.h \
    lib/base/names.c lib/base/names.h \
    lib/base/pool.c lib/base/pool.h \
    lib/base/version.c
