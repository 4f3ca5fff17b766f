tosainclude_HEADERS += lib/include/tosa/codec.h
libtosa_core_la_SOURCES += \
    lib/tensor/element.c lib/tensor/element.h
