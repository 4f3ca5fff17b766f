# These need no cmocka, so that a cross build can run them too.
check_LTLIBRARIES += libtrial.la
libtrial_la_SOURCES = \
    tests/support/builder.c tests/support/builder.h \
    tests/support/networks.c tests/support/networks.h \
    tests/support/random.h \
    tests/support/trial.c tests/support/trial.h \
    tests/support/unit.h
libtrial_la_CPPFLAGS = $(LIB_CPPFLAGS) -I$(top_srcdir)/tests
libtrial_la_LIBADD = -lpthread

check_PROGRAMS += tests/kernels/check
TESTS += tests/kernels/check
tests_kernels_check_SOURCES = \
    tests/kernels/cases.h \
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
