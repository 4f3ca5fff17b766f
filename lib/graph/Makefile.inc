libtosa_core_la_SOURCES += \
    lib/graph/builder.c lib/graph/builder.h \
    lib/graph/check.c lib/graph/check.h \
    lib/graph/describe.c lib/graph/describe.h \
    lib/graph/graph.c lib/graph/graph.h \
    lib/graph/op.c lib/graph/op.h \
    lib/graph/order.c lib/graph/order.h \
    lib/graph/packed.c lib/graph/packed.h \
    lib/graph/row.h \
    lib/graph/verify.c lib/graph/verify.h \
    lib/graph/ops/broadcast.c \
    lib/graph/ops/control.c \
    lib/graph/ops/convert.c \
    lib/graph/ops/detection.c lib/graph/ops/detection.h \
    lib/graph/ops/dot.c \
    lib/graph/ops/elementwise.c \
    lib/graph/ops/fft.c \
    lib/graph/ops/gather.c \
    lib/graph/ops/heap.h \
    lib/graph/ops/indexing.c \
    lib/graph/ops/kernel.c lib/graph/ops/kernel.h \
    lib/graph/ops/layout.c \
    lib/graph/ops/pool.c \
    lib/graph/ops/reduce.c \
    lib/graph/ops/resize.c \
    lib/graph/ops/scaled.c \
    lib/graph/ops/shape.c
