#include "net/tls.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/log.h"

struct tls_identity {
    gnutls_certificate_credentials_t credentials;
    size_t users;
};

struct tls {
    const char *certificate_file, *key_file;
    struct tls_identity *current;
};

void tls_release(struct tls_identity *identity)
{
    if (!identity || --identity->users > 0)
        return;
    if (identity->credentials)
        gnutls_certificate_free_credentials(identity->credentials);
    free(identity);
}

/* GnuTLS does not say which file it could not read, nor why. */
static bool is_readable(const char *path)
{
    if (eaccess(path, R_OK) == 0)
        return true;
    log_line(LOG_ERR, "cannot read %s: %s", path, strerror(errno));
    return false;
}

static int load(struct tls_identity *identity, const struct tls *tls)
{
    identity->users = 1;
    int status = gnutls_certificate_allocate_credentials(&identity->credentials);
    if (status < 0)
        return status;
    return gnutls_certificate_set_x509_key_file(identity->credentials, tls->certificate_file,
                                                tls->key_file, GNUTLS_X509_FMT_PEM);
}

bool tls_reload(struct tls *tls)
{
    if (!is_readable(tls->certificate_file) || !is_readable(tls->key_file))
        return false;
    struct tls_identity *identity = calloc(1, sizeof *identity);
    int status = identity ? load(identity, tls) : GNUTLS_E_MEMORY_ERROR;
    if (status < 0) {
        log_line(LOG_ERR, "cannot use the certificate %s with the key %s: %s",
                 tls->certificate_file, tls->key_file, gnutls_strerror(status));
        tls_release(identity);
        return false;
    }
    tls_release(tls->current);
    tls->current = identity;
    return true;
}

struct tls *tls_new(const char *certificate_file, const char *key_file)
{
    struct tls *tls = malloc(sizeof *tls);
    if (!tls) {
        log_line(LOG_ERR, "out of memory");
        return NULL;
    }
    *tls = (struct tls){certificate_file, key_file, NULL};
    if (tls_reload(tls))
        return tls;
    free(tls);
    return NULL;
}

void tls_free(struct tls *tls)
{
    if (tls)
        tls_release(tls->current);
    free(tls);
}

struct tls_identity *tls_attach(struct tls *tls, gnutls_session_t session)
{
    if (gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->current->credentials) < 0)
        return NULL;
    tls->current->users++;
    return tls->current;
}
