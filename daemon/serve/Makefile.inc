libtosad_la_SOURCES += daemon/serve/serve.h
