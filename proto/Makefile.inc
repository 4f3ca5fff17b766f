protodir = $(pkgdatadir)/proto
dist_proto_DATA = proto/health.proto proto/inference.proto proto/reflection.proto

proto_sources = $(dist_proto_DATA:.proto=.pb-c.c) $(dist_proto_DATA:.proto=.pb-c.h)
proto_descriptors = $(dist_proto_DATA:.proto=.set)
nodist_libtosad_la_SOURCES += proto/health.pb-c.c proto/inference.pb-c.c proto/reflection.pb-c.c
BUILT_SOURCES += $(proto_sources) $(proto_descriptors) $(proto_descriptors:=.inc)
CLEANFILES += $(proto_sources) $(proto_descriptors) $(proto_descriptors:=.inc)

# A .set is the file's FileDescriptorSet, which reflection serves.
proto/%.pb-c.c proto/%.pb-c.h proto/%.set: proto/%.proto
	$(AM_V_GEN)$(MKDIR_P) proto && \
	    $(PROTOC) -I$(srcdir)/proto --c_out=proto --descriptor_set_out=proto/$*.set $*.proto

proto/%.set.inc: proto/%.set proto/Makefile.inc
	$(EMBED)

# Writes a file's bytes as a C string literal.
EMBED = $(AM_V_GEN)$(MKDIR_P) $(@D) && \
    od -An -v -tx1 $< | sed 's/ /\\x/g; s/.*/"&"/' > $@.tmp && mv $@.tmp $@
