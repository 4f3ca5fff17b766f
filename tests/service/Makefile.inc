check_LTLIBRARIES += tests/service/librig.la
tests_service_librig_la_SOURCES = tests/service/rig.c tests/service/rig.h \
	tests/service/graphs.c tests/service/graphs.h
tests_service_librig_la_CPPFLAGS = $(DAEMON_TEST_CPPFLAGS)

SERVICE_TESTS = tests/service/models tests/service/runs tests/service/concurrency \
	tests/service/environment tests/service/served tests/service/sessions
SERVICE_TEST_LIBS = tests/service/librig.la $(DAEMON_TEST_LIBS)
check_PROGRAMS += $(SERVICE_TESTS)
TESTS += $(SERVICE_TESTS)

tests_service_models_CPPFLAGS = $(DAEMON_TEST_CPPFLAGS)
tests_service_models_LDADD = $(SERVICE_TEST_LIBS)
tests_service_runs_CPPFLAGS = $(DAEMON_TEST_CPPFLAGS)
tests_service_runs_LDADD = $(SERVICE_TEST_LIBS)
tests_service_concurrency_CPPFLAGS = $(DAEMON_TEST_CPPFLAGS)
tests_service_concurrency_LDADD = $(SERVICE_TEST_LIBS)
tests_service_environment_CPPFLAGS = $(DAEMON_TEST_CPPFLAGS)
tests_service_environment_LDADD = $(SERVICE_TEST_LIBS)
tests_service_served_CPPFLAGS = $(DAEMON_TEST_CPPFLAGS)
tests_service_served_LDADD = $(SERVICE_TEST_LIBS)
tests_service_sessions_CPPFLAGS = $(DAEMON_TEST_CPPFLAGS)
tests_service_sessions_LDADD = $(SERVICE_TEST_LIBS)
