libtosad_la_SOURCES += \
    daemon/net/access.c daemon/net/access.h \
    daemon/net/endpoint.h \
    daemon/net/linger.c \
    daemon/net/record.c daemon/net/record.h \
    daemon/net/server.c daemon/net/server.h \
    daemon/net/status.c daemon/net/status.h \
    daemon/net/text_file.c daemon/net/text_file.h \
    daemon/net/tls.c daemon/net/tls.h
