# libFuzzer targets, which need clang: tests/fuzz/run builds and runs them.
EXTRA_DIST += tests/fuzz/run tests/fuzz/seeds
LINK_FUZZER = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/graph
tests_fuzz_graph_LDADD = libtosa-core.la
tests_fuzz_graph_LDFLAGS = $(LINK_FUZZER)

EXTRA_PROGRAMS += tests/fuzz/json
tests_fuzz_json_LDADD = libtosa-core.la
tests_fuzz_json_LDFLAGS = $(LINK_FUZZER)

EXTRA_PROGRAMS += tests/fuzz/npy
tests_fuzz_npy_LDADD = libtosa-core.la
tests_fuzz_npy_LDFLAGS = $(LINK_FUZZER)

include tests/fuzz/card.inc

if DAEMON
include tests/fuzz/daemon.inc
endif
