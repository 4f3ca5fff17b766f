libtosa_core_la_SOURCES += \
    lib/format/attributes.c \
    lib/format/binary.c \
    lib/format/block.c \
    lib/format/load.c \
    lib/format/location.c \
    lib/format/outline.c lib/format/outline.h \
    lib/format/reader.h \
    lib/format/schema.h lib/format/schema_0.c lib/format/schema_1.c \
    lib/format/scope.c \
    lib/format/tensor.c \
    lib/format/text.c \
    lib/format/upgrade.c \
    lib/format/version.c \
    lib/format/view.c lib/format/view.h
