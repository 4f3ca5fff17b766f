libtosad_la_SOURCES += daemon/http/request.h daemon/http/server.h
