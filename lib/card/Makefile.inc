tosainclude_HEADERS += lib/include/tosa/card.h
