libtosa_core_la_SOURCES += \
    lib/compile/lower/layer/affine.c \
    lib/compile/lower/layer/chain.c \
    lib/compile/lower/layer/epilogue.c \
    lib/compile/lower/layer/layer.c lib/compile/lower/layer/layer.h \
    lib/compile/lower/layer/rescale.c \
    lib/compile/lower/layer/siblings.c \
    lib/compile/lower/layer/start.c \
    lib/compile/lower/layer/sums.c
