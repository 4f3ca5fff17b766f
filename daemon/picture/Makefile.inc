libtosad_la_SOURCES += daemon/picture/picture.h
