check_PROGRAMS += tests/compile/check
TESTS += tests/compile/check
tests_compile_check_SOURCES = \
    lib/compile/compile.c \
    tests/compile/batches.c \
    tests/compile/grains.c \
    tests/compile/main.c \
    tests/compile/memory.c \
    tests/compile/models.c \
    tests/compile/network.c \
    tests/compile/passes.c \
    tests/compile/runs.c \
    tests/compile/suite.h \
    tests/compile/variables.c
# Its own build of compile.c takes the place of the library's.
tests_compile_check_CPPFLAGS = $(LIB_TEST_CPPFLAGS) -DVERIFY_PASSES
tests_compile_check_LDADD = libtrial.la $(LIB_TEST_LIBS)
tests_compile_check_LDFLAGS = \
    -Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=realloc,--wrap=reallocarray,--wrap=free \
    -Wl,--wrap=pool_alloc,--wrap=pool_copy,--wrap=pool_grow
