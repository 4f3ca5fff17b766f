libtosa_core_la_SOURCES += \
    lib/tensor/element.c lib/tensor/element.h
