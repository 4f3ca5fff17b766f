libtosad_la_SOURCES += daemon/net/access.h daemon/net/endpoint.h daemon/net/record.c daemon/net/record.h daemon/net/tls.h
