libtosad_la_SOURCES += \
    daemon/picture/decoder.h \
    daemon/picture/exif.c \
    daemon/picture/jpeg.c \
    daemon/picture/picture.c daemon/picture/picture.h \
    daemon/picture/png.c
