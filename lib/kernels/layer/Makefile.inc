libtosa_core_la_SOURCES += \
    lib/kernels/layer/chain.c lib/kernels/layer/chain.h \
    lib/kernels/layer/float_scale.c lib/kernels/layer/float_scale.h

layer_sources = \
    lib/kernels/layer/balance.c \
    lib/kernels/layer/band.c lib/kernels/layer/band.h \
    lib/kernels/layer/conv.c lib/kernels/layer/conv.h \
    lib/kernels/layer/conv_choice.c \
    lib/kernels/layer/conv_crossed.c \
    lib/kernels/layer/conv_folded.c \
    lib/kernels/layer/conv_plan.c \
    lib/kernels/layer/conv_row.c \
    lib/kernels/layer/crossed.c lib/kernels/layer/crossed.h \
    lib/kernels/layer/depthwise.c lib/kernels/layer/depthwise.h \
    lib/kernels/layer/depthwise_plan.c \
    lib/kernels/layer/finish.c lib/kernels/layer/finish.h \
    lib/kernels/layer/finish_plan.c \
    lib/kernels/layer/floats.h \
    lib/kernels/layer/folded.c lib/kernels/layer/folded.h \
    lib/kernels/layer/layer.c lib/kernels/layer/layer.h \
    lib/kernels/layer/matrix.c lib/kernels/layer/matrix.h \
    lib/kernels/layer/methods.h \
    lib/kernels/layer/mx.c lib/kernels/layer/mx.h \
    lib/kernels/layer/narrow.c \
    lib/kernels/layer/product.c lib/kernels/layer/product.h \
    lib/kernels/layer/rescale.h \
    lib/kernels/layer/roll_across.c \
    lib/kernels/layer/roll_down.c \
    lib/kernels/layer/tile.h \
    lib/kernels/layer/weigh.c \
    lib/kernels/layer/winograd.c lib/kernels/layer/winograd.h \
    lib/kernels/layer/winograd_plan.c
