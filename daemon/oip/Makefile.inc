libtosad_la_SOURCES += \
    daemon/oip/call.c daemon/oip/call.h \
    daemon/oip/classes.c \
    daemon/oip/field.h \
    daemon/oip/infer.c \
    daemon/oip/inflate.c daemon/oip/inflate.h \
    daemon/oip/inputs.c \
    daemon/oip/methods.h \
    daemon/oip/models.c \
    daemon/oip/repository.c \
    daemon/oip/scratch.c daemon/oip/scratch.h \
    daemon/oip/tensor.c daemon/oip/tensor.h
