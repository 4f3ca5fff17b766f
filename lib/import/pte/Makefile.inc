libtosa_core_la_SOURCES += \
    lib/import/pte/delegate.c \
    lib/import/pte/kernels.c \
    lib/import/pte/pte.c lib/import/pte/pte.h \
    lib/import/pte/tensors.c \
    lib/import/pte/tree.c
