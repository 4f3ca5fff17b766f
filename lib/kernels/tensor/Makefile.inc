libtosa_core_la_SOURCES += \
    lib/kernels/arm/lanes.h lib/kernels/portable/lanes.h lib/kernels/x86/lanes.h \
    lib/kernels/tensor/arithmetic.h \
    lib/kernels/tensor/functions.h \
    lib/kernels/tensor/lanes.h \
    lib/kernels/tensor/narrow.h

kernel_sources += \
    lib/kernels/tensor/bytes.c lib/kernels/tensor/bytes.h \
    lib/kernels/tensor/digits.c lib/kernels/tensor/digits.h \
    lib/kernels/tensor/fold.c lib/kernels/tensor/fold.h \
    lib/kernels/tensor/gather.c lib/kernels/tensor/gather.h \
    lib/kernels/tensor/move.c lib/kernels/tensor/move.h \
    lib/kernels/tensor/pipeline.c lib/kernels/tensor/pipeline.h \
    lib/kernels/tensor/pool.c lib/kernels/tensor/pool.h \
    lib/kernels/tensor/resize.c lib/kernels/tensor/resize.h \
    lib/kernels/tensor/scaled.c lib/kernels/tensor/scaled.h \
    lib/kernels/tensor/stages.c lib/kernels/tensor/stages.h
