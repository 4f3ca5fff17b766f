libtosa_core_la_SOURCES += \
    lib/compile/passes/ranges.c lib/compile/passes/ranges.h \
    lib/compile/passes/sample.c lib/compile/passes/sample.h \
    lib/compile/passes/tabulate.c lib/compile/passes/tabulate.h \
    lib/compile/lower/tensor/byte_sum.c lib/compile/lower/tensor/byte_sum.h \
    lib/compile/lower/tensor/bytes.c \
    lib/compile/lower/tensor/express.c lib/compile/lower/tensor/expression.h \
    lib/compile/lower/tensor/gather.c \
    lib/compile/lower/tensor/move.c \
    lib/compile/lower/tensor/pool.c \
    lib/compile/lower/tensor/region.c \
    lib/compile/lower/tensor/rescale.c \
    lib/compile/lower/tensor/resize.c \
    lib/compile/lower/tensor/scaled.c \
    lib/compile/lower/tensor/schedule.c \
    lib/compile/lower/tensor/tensor.c lib/compile/lower/tensor/tensor.h \
    lib/compile/lower/tensor/terms.c lib/compile/lower/tensor/terms.h
