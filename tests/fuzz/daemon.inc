EXTRA_PROGRAMS += tests/fuzz/grpc
tests_fuzz_grpc_CPPFLAGS = $(DAEMON_CPPFLAGS)
tests_fuzz_grpc_LDADD = libtosad.la
tests_fuzz_grpc_LDFLAGS = $(LINK_FUZZER)

EXTRA_PROGRAMS += tests/fuzz/multipart
tests_fuzz_multipart_CPPFLAGS = $(DAEMON_CPPFLAGS)
tests_fuzz_multipart_LDADD = libtosad.la
tests_fuzz_multipart_LDFLAGS = $(LINK_FUZZER)

EXTRA_PROGRAMS += tests/fuzz/v2
tests_fuzz_v2_CPPFLAGS = $(DAEMON_CPPFLAGS)
tests_fuzz_v2_LDADD = libtosad.la
tests_fuzz_v2_LDFLAGS = $(LINK_FUZZER)
