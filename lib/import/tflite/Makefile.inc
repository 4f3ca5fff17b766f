libtosa_core_la_SOURCES += \
    lib/import/tflite/codes.c \
    lib/import/tflite/dynamic.c lib/import/tflite/dynamic.h \
    lib/import/tflite/fixed_point.c lib/import/tflite/fixed_point.h \
    lib/import/tflite/flexbuffer.c \
    lib/import/tflite/metadata.c \
    lib/import/tflite/model.c lib/import/tflite/model.h \
    lib/import/tflite/quantize.c lib/import/tflite/quantize.h \
    lib/import/tflite/size.c lib/import/tflite/size.h \
    lib/import/tflite/sparse.c \
    lib/import/tflite/spell.c lib/import/tflite/spell.h \
    lib/import/tflite/spell_layout.c \
    lib/import/tflite/tflite.c \
    lib/import/tflite/translator.c lib/import/tflite/translator.h \
    lib/import/tflite/ops/activation.c \
    lib/import/tflite/ops/arithmetic.c \
    lib/import/tflite/ops/control.c \
    lib/import/tflite/ops/convolution.c \
    lib/import/tflite/ops/detection.c \
    lib/import/tflite/ops/fill.c \
    lib/import/tflite/ops/gather.c \
    lib/import/tflite/ops/layout.c \
    lib/import/tflite/ops/lstm.c lib/import/tflite/ops/lstm.h \
    lib/import/tflite/ops/recurrent.c \
    lib/import/tflite/ops/reduce.c \
    lib/import/tflite/ops/resize.c \
    lib/import/tflite/ops/slice.c \
    lib/import/tflite/ops/softmax.c \
    lib/import/tflite/ops/spectrum.c \
    lib/import/tflite/ops/stablehlo.c \
    lib/import/tflite/ops/window.c lib/import/tflite/ops/window.h
