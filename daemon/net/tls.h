/* The server's certificate and key, which can be replaced while connections use the old pair. */
#pragma once

#include <stdbool.h>

#include <gnutls/gnutls.h>

/* TLS 1.2 and later, as a GnuTLS priority string. */
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

struct tls;
struct tls_identity;

/* Both read PEM files and log why they fail. A failed reload keeps the pair that was in force. The
 * paths must outlive the `tls`. */
struct tls *tls_new(const char *certificate_file, const char *key_file);
bool tls_reload(struct tls *tls);
void tls_free(struct tls *tls);

/* Gives a session the current pair before its handshake, or returns NULL. Release the result when
 * the session is over. Both are for the loop's thread. */
struct tls_identity *tls_attach(struct tls *tls, gnutls_session_t session);
void tls_release(struct tls_identity *identity);
