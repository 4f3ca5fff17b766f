check_PROGRAMS += tests/compile/check
TESTS += tests/compile/check
tests_compile_check_SOURCES = \
    tests/compile/main.c \
    tests/compile/memory.c \
    tests/compile/network.c \
    tests/compile/passes.c \
    tests/compile/runs.c \
    tests/compile/suite.h
tests_compile_check_CPPFLAGS = $(LIB_TEST_CPPFLAGS)
tests_compile_check_LDADD = libtrial.la $(LIB_TEST_LIBS)
tests_compile_check_LDFLAGS = \
    -Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=reallocarray,--wrap=free \
    -Wl,--wrap=pool_alloc,--wrap=pool_copy,--wrap=pool_grow
