tosainclude_HEADERS += lib/include/tosa/card.h
libtosa_core_la_SOURCES += \
    lib/card/card.c lib/card/card.h \
    lib/card/picture.c lib/card/picture.h \
    lib/card/pixels.c \
    lib/card/rank.c \
    lib/card/read.c \
    lib/card/resize.c lib/card/resize.h \
    lib/card/state.c \
    lib/card/write.c \
    lib/kernels/picture/resample.h
kernel_sources += lib/kernels/picture/resample.c
