libtosa_core_la_SOURCES += \
    lib/kernels/cpu.c lib/kernels/cpu.h \
    lib/kernels/kernel.h lib/kernels/level.c lib/kernels/simd.h \
    lib/kernels/arm/simd.h lib/kernels/portable/simd.h lib/kernels/x86/simd.h

# These are compiled once per level.
kernel_sources = $(layer_sources)

include lib/kernels/layer/Makefile.inc
include lib/kernels/tensor/Makefile.inc

noinst_LTLIBRARIES += libportable.la
libtosa_core_la_LIBADD += libportable.la
libportable_la_SOURCES = $(kernel_sources)
libportable_la_CPPFLAGS = $(LIB_CPPFLAGS)
libportable_la_CFLAGS = $(LIB_CFLAGS)

if X86_64
noinst_LTLIBRARIES += libavx2.la libavxvnni.la libavx512.la
libtosa_core_la_LIBADD += libavx2.la libavxvnni.la libavx512.la
libavx2_la_SOURCES = $(kernel_sources)
libavx2_la_CPPFLAGS = $(LIB_CPPFLAGS) -DSIMD_AVX2
libavx2_la_CFLAGS = $(LIB_CFLAGS) -march=x86-64-v3
# Its dot products are in assembly, so the compiler need not know them.
libavxvnni_la_SOURCES = $(layer_sources)
libavxvnni_la_CPPFLAGS = $(libavx2_la_CPPFLAGS) -DSIMD_VNNI
libavxvnni_la_CFLAGS = $(libavx2_la_CFLAGS)
libavx512_la_SOURCES = $(kernel_sources)
libavx512_la_CPPFLAGS = $(LIB_CPPFLAGS) -DSIMD_AVX512
libavx512_la_CFLAGS = $(LIB_CFLAGS) -march=x86-64-v4 -mavx512vnni
endif

if AARCH64
noinst_LTLIBRARIES += libneon.la
libtosa_core_la_LIBADD += libneon.la
libneon_la_SOURCES = $(kernel_sources)
libneon_la_CPPFLAGS = $(LIB_CPPFLAGS) -DSIMD_NEON
libneon_la_CFLAGS = $(LIB_CFLAGS) $(NEON_CFLAGS)
endif
