check_PROGRAMS += tests/card/card tests/card/pixels
TESTS += tests/card/card tests/card/pixels

tests_card_card_CPPFLAGS = $(LIB_TEST_CPPFLAGS)
tests_card_card_LDADD = $(LIB_TEST_LIBS)
tests_card_pixels_CPPFLAGS = $(LIB_TEST_CPPFLAGS)
tests_card_pixels_LDADD = $(LIB_TEST_LIBS)

if DAEMON
check_PROGRAMS += tests/card/decode
TESTS += tests/card/decode
tests_card_decode_CPPFLAGS = $(DAEMON_TEST_CPPFLAGS)
tests_card_decode_LDADD = $(DAEMON_TEST_LIBS)
endif

EXTRA_DIST += tests/card/support.h
