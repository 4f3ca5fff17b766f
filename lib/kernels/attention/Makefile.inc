kernel_sources += lib/kernels/attention/skinny.c lib/kernels/attention/skinny.h
