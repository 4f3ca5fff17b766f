kernel_sources += \
    lib/kernels/attention/lines.h \
    lib/kernels/attention/mix.c \
    lib/kernels/attention/score.c \
    lib/kernels/attention/skinny.h
