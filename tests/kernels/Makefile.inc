# These need no cmocka, so that a cross build can run them too.
check_LTLIBRARIES += libtrial.la
libtrial_la_SOURCES = \
    tests/support/builder.c tests/support/builder.h \
    tests/support/layers.c tests/support/layers.h \
    tests/support/networks.c tests/support/networks.h \
    tests/support/random.h \
    tests/support/trial.c tests/support/trial.h \
    tests/support/unit.h
libtrial_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib -I$(top_srcdir)/tests
libtrial_la_LIBADD = -lpthread

check_PROGRAMS += tests/kernels/check
TESTS += tests/kernels/check
tests_kernels_check_SOURCES = \
    tests/kernels/attention_cases.c \
    tests/kernels/cases.h \
    tests/kernels/crossed_cases.c \
    tests/kernels/elementwise_cases.c \
    tests/kernels/layer_cases.c \
    tests/kernels/main.c \
    tests/kernels/tensor_cases.c
tests_kernels_check_CPPFLAGS = $(libtrial_la_CPPFLAGS)
tests_kernels_check_LDADD = libtrial.la libtosa-core.la

check_PROGRAMS += tests/kernels/digits
TESTS += tests/kernels/digits
tests_kernels_digits_CPPFLAGS = $(libtrial_la_CPPFLAGS)
tests_kernels_digits_LDADD = libtosa-core.la

check_PROGRAMS += tests/kernels/float_scales
TESTS += tests/kernels/float_scales
tests_kernels_float_scales_CPPFLAGS = $(libtrial_la_CPPFLAGS)
tests_kernels_float_scales_LDADD = libtosa-core.la

check_PROGRAMS += tests/kernels/limits
TESTS += tests/kernels/limits
tests_kernels_limits_CPPFLAGS = $(libtrial_la_CPPFLAGS)
tests_kernels_limits_LDADD = libtrial.la libtosa-core.la

check_PROGRAMS += tests/kernels/levels
TESTS += tests/kernels/levels
tests_kernels_levels_CPPFLAGS = $(libtrial_la_CPPFLAGS)
tests_kernels_levels_LDADD = libtosa-core.la
EXTRA_DIST += tests/kernels/older_cpus.sh
if X86_64
TESTS += tests/kernels/older_cpus.sh
endif

# `make check-emulated` is `check` with the levels above avx2 built on the emulation. Their symbols
# come first, so the linker never takes the real ones from libtosa-core.
if X86_64
EXTRA_PROGRAMS += tests/kernels/emulated
EXTRA_LTLIBRARIES = libemulated.la
CLEANFILES += tests/kernels/emulated libemulated.la
emulation_cppflags = -DEMULATION -I$(top_srcdir)/tests/kernels/emulation
libemulated_la_SOURCES = $(layer_sources)
libemulated_la_CPPFLAGS = $(libavxvnni_la_CPPFLAGS) $(emulation_cppflags)
libemulated_la_CFLAGS = $(libavxvnni_la_CFLAGS)
tests_kernels_emulated_SOURCES = $(tests_kernels_check_SOURCES) $(kernel_sources) \
    tests/kernels/emulation/avx512.h tests/kernels/emulation/immintrin.h
tests_kernels_emulated_CPPFLAGS = $(libtrial_la_CPPFLAGS) $(emulation_cppflags) -DSIMD_AVX512
tests_kernels_emulated_CFLAGS = $(libavx2_la_CFLAGS) -Wno-psabi
tests_kernels_emulated_LDFLAGS = -Wl,--undefined=layer_kernels_avxvnni
tests_kernels_emulated_LDADD = libemulated.la $(tests_kernels_check_LDADD)

check-emulated: tests/kernels/emulated
	tests/kernels/emulated
endif
