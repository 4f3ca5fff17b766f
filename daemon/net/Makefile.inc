libtosad_la_SOURCES += daemon/net/access.h daemon/net/endpoint.h daemon/net/tls.h
