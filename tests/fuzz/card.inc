EXTRA_PROGRAMS += tests/fuzz/card
tests_fuzz_card_LDADD = libtosa-core.la
tests_fuzz_card_LDFLAGS = $(LINK_FUZZER)

if DAEMON
EXTRA_PROGRAMS += tests/fuzz/picture
tests_fuzz_picture_CPPFLAGS = $(DAEMON_CPPFLAGS)
tests_fuzz_picture_LDADD = libtosad.la
tests_fuzz_picture_LDFLAGS = $(LINK_FUZZER)
endif
