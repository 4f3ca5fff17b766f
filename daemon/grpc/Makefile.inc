libtosad_la_SOURCES += \
    daemon/grpc/codec.c daemon/grpc/codec.h \
    daemon/grpc/connection.c daemon/grpc/connection.h \
    daemon/grpc/headers.c daemon/grpc/headers.h \
    daemon/grpc/message.c daemon/grpc/message.h \
    daemon/grpc/methods.c daemon/grpc/methods.h \
    daemon/grpc/response.c daemon/grpc/response.h \
    daemon/grpc/server.c daemon/grpc/server.h \
    daemon/grpc/socket.c daemon/grpc/socket.h \
    daemon/grpc/stream.c daemon/grpc/stream.h
