libtosad_la_SOURCES += \
    daemon/http/v2/envelope.c daemon/http/v2/envelope.h \
    daemon/http/v2/exchange.h \
    daemon/http/v2/json.c daemon/http/v2/json.h \
    daemon/http/v2/read.c \
    daemon/http/v2/routes.c \
    daemon/http/v2/write.c

EXTRA_DIST += daemon/http/openapi.json
BUILT_SOURCES += daemon/http/openapi.json.inc
CLEANFILES += daemon/http/openapi.json.inc
daemon/http/openapi.json.inc: daemon/http/openapi.json proto/Makefile.inc
	$(EMBED)
