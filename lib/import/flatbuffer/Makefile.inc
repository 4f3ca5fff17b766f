libtosa_core_la_SOURCES += \
    lib/import/flatbuffer/attributes.c \
    lib/import/flatbuffer/binary.c \
    lib/import/flatbuffer/block.c \
    lib/import/flatbuffer/load.c \
    lib/import/flatbuffer/location.c \
    lib/import/flatbuffer/outline.c lib/import/flatbuffer/outline.h \
    lib/import/flatbuffer/reader.h \
    lib/import/flatbuffer/schema.h lib/import/flatbuffer/schema_0.c lib/import/flatbuffer/schema_1.c \
    lib/import/flatbuffer/scope.c \
    lib/import/flatbuffer/tensor.c \
    lib/import/flatbuffer/text.c \
    lib/import/flatbuffer/upgrade.c \
    lib/import/flatbuffer/version.c \
    lib/import/flatbuffer/view.c lib/import/flatbuffer/view.h
