libtosa_core_la_SOURCES += \
    lib/graph/graph.c lib/graph/graph.h \
    lib/graph/op.h \
    lib/graph/verify.h
