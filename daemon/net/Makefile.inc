libtosad_la_SOURCES += \
    daemon/net/access.c daemon/net/access.h \
    daemon/net/endpoint.h \
    daemon/net/record.c daemon/net/record.h \
    daemon/net/text_file.c daemon/net/text_file.h \
    daemon/net/tls.c daemon/net/tls.h
