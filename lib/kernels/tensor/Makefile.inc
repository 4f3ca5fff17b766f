libtosa_core_la_SOURCES += \
    lib/kernels/arm/lanes.h lib/kernels/portable/lanes.h lib/kernels/x86/lanes.h \
    lib/kernels/tensor/bytes.h \
    lib/kernels/tensor/lanes.h

kernel_sources += \
    lib/kernels/tensor/bytes.c
