# The server
libtosad_la_SOURCES += \
    daemon/http/connection.c daemon/http/connection.h \
    daemon/http/reply.c \
    daemon/http/request.c daemon/http/request.h \
    daemon/http/route.c \
    daemon/http/server.c daemon/http/server.h

# REST
libtosad_la_SOURCES += \
    daemon/http/answer.c \
    daemon/http/body.c \
    daemon/http/example.c \
    daemon/http/models.c \
    daemon/http/multipart.c daemon/http/multipart.h \
    daemon/http/names.c \
    daemon/http/rest.c daemon/http/rest.h \
    daemon/http/run.c
