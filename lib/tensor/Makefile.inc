tosainclude_HEADERS += lib/include/tosa/codec.h
libtosa_core_la_SOURCES += \
    lib/tensor/array.c \
    lib/tensor/convert.c lib/tensor/convert.h \
    lib/tensor/decimal.c lib/tensor/decimal.h \
    lib/tensor/encode.c lib/tensor/encode.h \
    lib/tensor/gathering.h \
    lib/tensor/guard.h \
    lib/tensor/inputs.c lib/tensor/inputs.h \
    lib/tensor/inputs_raw.c \
    lib/tensor/inputs_shape.c \
    lib/tensor/json.c lib/tensor/json.h \
    lib/tensor/json_numbers.c lib/tensor/json_numbers.h \
    lib/tensor/json_read.c \
    lib/tensor/json_write.c \
    lib/tensor/npy.c \
    lib/tensor/npz.c \
    lib/tensor/text.c lib/tensor/text.h
