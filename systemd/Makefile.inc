systemdunitdir = $(prefix)/lib/systemd/system
dist_systemdunit_DATA = systemd/tosad-http.socket systemd/tosad-grpc.socket

# These two name the paths of Debian's package, and are installed with those of this build.
EXTRA_DIST += systemd/tosad.service systemd/tosad.conf
relocate = sed -e 's|/usr/bin/|$(bindir)/|' -e 's|/usr/share/tosad/|$(pkgdatadir)/|'
installed_service = $(DESTDIR)$(systemdunitdir)/tosad.service
installed_conf = $(DESTDIR)$(sysconfdir)/tosad/tosad.conf

# The operator's own tosad.conf is neither replaced nor removed.
install-data-local:
	umask 022 && $(MKDIR_P) '$(DESTDIR)$(systemdunitdir)' '$(DESTDIR)$(sysconfdir)/tosad'
	umask 022 && $(relocate) $(srcdir)/systemd/tosad.service > '$(installed_service)'
	umask 022 && test -e '$(installed_conf)' || \
	    $(relocate) $(srcdir)/systemd/tosad.conf > '$(installed_conf)'

uninstall-local:
	rm -f '$(installed_service)'
	if $(relocate) $(srcdir)/systemd/tosad.conf | cmp -s - '$(installed_conf)'; then \
	    rm '$(installed_conf)'; \
	fi
