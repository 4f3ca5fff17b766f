check_PROGRAMS += tests/tensor/decimal tests/tensor/inputs tests/tensor/files
TESTS += tests/tensor/decimal tests/tensor/inputs tests/tensor/files
EXTRA_DIST += tests/tensor/tally.h

tests_tensor_decimal_CPPFLAGS = $(LIB_TEST_CPPFLAGS)
tests_tensor_decimal_LDADD = $(LIB_TEST_LIBS)
tests_tensor_inputs_CPPFLAGS = $(LIB_TEST_CPPFLAGS)
tests_tensor_inputs_LDADD = $(LIB_TEST_LIBS)
tests_tensor_files_CPPFLAGS = $(LIB_TEST_CPPFLAGS)
tests_tensor_files_LDADD = $(LIB_TEST_LIBS)

# Times the JSON codec beside the C library: make tests/tensor/bench && tests/tensor/bench
EXTRA_PROGRAMS += tests/tensor/bench
tests_tensor_bench_CPPFLAGS = $(LIB_TEST_CPPFLAGS)
tests_tensor_bench_LDADD = libtosa-core.la
