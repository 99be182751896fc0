/* The account for gs://, found as Google's libraries find it, but never from a metadata service. */
#include <jansson.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <time.h>

#include "common/fs/remote/account.h"
#include "common/fs/remote/request.h"
#include "common/system/clock.h"

#define USUAL_ENDPOINT "https://storage.googleapis.com"
#define USUAL_TOKEN_SERVICE "https://oauth2.googleapis.com/token"
#define SCOPE "https://www.googleapis.com/auth/devstorage.read_write"

enum {
    ASSERTION_SECONDS = 3600,
    LARGEST_SIGNATURE = 2048
};

HR_DEFINE_AUTO(json_t, json_decref)
HR_DEFINE_AUTO(BIO, BIO_free)
HR_DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)
HR_DEFINE_AUTO(EVP_MD_CTX, EVP_MD_CTX_free)

static hr_string member(const json_t *object, const char *name) {
    return hr_string_or_empty(json_string_value(json_object_get(object, name)));
}

static void append_base64url(hr_text *out, const void *data, size_t size) {
    for (size_t at = 0; at < size; at += 3) {
        unsigned char digits[5];
        size_t count = HR_MIN(size - at, 3);
        EVP_EncodeBlock(digits, (const unsigned char *)data + at, (int)count);
        for (size_t i = 0; i <= count; i++)
            digits[i] = digits[i] == '+' ? '-' : digits[i] == '/' ? '_' : digits[i];
        hr_text_append(out, digits, count + 1);
    }
}

/* Consumes the object. */
static hr_status append_json(hr_text *out, json_t *object) {
    HR_AUTO_FREE char *text = json_dumps(object, JSON_COMPACT);
    json_decref(object);
    if (!text)
        return hr_out_of_memory();
    append_base64url(out, text, strlen(text));
    return HR_OK;
}

static hr_status append_signature(hr_text *token, hr_string private_key) {
    HR_AUTO(BIO) *pem = BIO_new_mem_buf(private_key.data, (int)private_key.size);
    /* With no password at all, OpenSSL would ask the terminal for one. */
    HR_AUTO(EVP_PKEY) *key = pem ? PEM_read_bio_PrivateKey(pem, NULL, NULL, "") : NULL;
    HR_AUTO(EVP_MD_CTX) *signer = EVP_MD_CTX_new();
    unsigned char signature[LARGEST_SIGNATURE];
    size_t size = sizeof signature;
    bool is_signed = key && signer && EVP_PKEY_is_a(key, "RSA") &&
                     EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
                     EVP_DigestSign(signer, signature, &size, (const unsigned char *)token->data,
                                    token->size) == 1;
    ERR_clear_error();
    HR_REQUIRE(is_signed, "the service account's private_key is not an RSA key in PEM");
    hr_text_append(token, ".", 1);
    append_base64url(token, signature, size);
    return hr_text_status(token);
}

/* RFC 7523. */
static hr_status service_account_form(const json_t *file, const char *audience, hr_text *form) {
    HR_SCOPED(hr_text) token = {0};
    json_int_t now = time(NULL);
    HR_TRY(append_json(&token, json_pack("{ss ss sO*}", "alg", "RS256", "typ", "JWT", "kid",
                                         json_object_get(file, "private_key_id"))));
    hr_text_append(&token, ".", 1);
    HR_TRY(append_json(&token, json_pack("{ss ss ss sI sI}", "iss",
                                         member(file, "client_email").data, "scope", SCOPE, "aud",
                                         audience, "iat", now, "exp", now + ASSERTION_SECONDS)));
    HR_TRY(append_signature(&token, member(file, "private_key")));
    hr_url_add_parameter(form, "grant_type",
                         hr_string_of("urn:ietf:params:oauth:grant-type:jwt-bearer"));
    hr_url_add_parameter(form, "assertion", (hr_string){token.data, token.size});
    return hr_text_status(form);
}

static hr_status user_form(const json_t *file, hr_text *form) {
    static const char *const names[] = {"client_id", "client_secret", "refresh_token"};
    hr_url_add_parameter(form, "grant_type", hr_string_of("refresh_token"));
    for (size_t i = 0; i < HR_COUNT_OF(names); i++)
        hr_url_add_parameter(form, names[i], member(file, names[i]));
    return hr_text_status(form);
}

static hr_status fetch_token(const hr_resource *user, hr_string source, hr_credentials *out,
                             int64_t *lifetime) {
    /* Jansson's explanations quote the text. */
    HR_AUTO(json_t) *file = json_loadb(source.data, source.size, 0, NULL);
    HR_REQUIRE(file, "the credentials file is not JSON");
    hr_string type = member(file, "type"), chosen = member(file, "token_uri");
    const char *service = chosen.size > 0 ? chosen.data : USUAL_TOKEN_SERVICE;
    bool is_user = hr_string_is(type, "authorized_user");
    HR_REQUIRE(is_user || hr_string_is(type, "service_account"),
               "the credentials file is of type '%.*s', but only service_account and "
               "authorized_user are supported",
               HR_STRING_ARGS(type));
    HR_SCOPED(hr_text) form = {0};
    HR_SCOPED(hr_text) reply = {0};
    HR_TRY(is_user ? user_form(file, &form) : service_account_form(file, service, &form));
    HR_TRY(hr_post_form(user, service, NULL, (hr_string){form.data, form.size}, &reply));

    HR_AUTO(json_t) *grant = json_loads(hr_text_chars(&reply), 0, NULL);
    hr_string token = member(grant, "access_token");
    HR_REQUIRE(token.size > 0, "the token service answered without a token");
    const json_t *seconds = json_object_get(grant, "expires_in");
    double life = json_is_number(seconds) ? json_number_value(seconds) : ASSERTION_SECONDS;
    *lifetime = (int64_t)HR_CLAMP(life, 0, INT32_MAX) * HR_SECOND;
    return hr_credentials_set(out, (hr_string){0}, (hr_string){0}, token);
}

static hr_status read_credentials_file(hr_text *out) {
    const char *path = HR_VARIABLE("GOOGLE_APPLICATION_CREDENTIALS");
    if (path) {
        HR_TRY_CTX(hr_read_own_file(path, out), "GOOGLE_APPLICATION_CREDENTIALS");
        HR_REQUIRE(out->size > 0, "GOOGLE_APPLICATION_CREDENTIALS: %s is empty", path);
        return HR_OK;
    }
    const char *folder = HR_VARIABLE("CLOUDSDK_CONFIG");
    if (folder)
        return hr_read_usual_file(folder, "application_default_credentials.json", out);
    return hr_read_usual_file(HR_VARIABLE("HOME"),
                              ".config/gcloud/application_default_credentials.json", out);
}

hr_status hr_google_account(const hr_resource *resource, hr_account *out) {
    const char *emulator = HR_VARIABLE("STORAGE_EMULATOR_HOST");
    HR_TRY(hr_endpoint_parse(hr_string_of(emulator ? emulator : USUAL_ENDPOINT), "http://",
                             &out->endpoint));
    memcpy(out->region, "auto", sizeof "auto");

    const char *key_id = HR_VARIABLE("GS_ACCESS_KEY_ID");
    if (key_id)
        return hr_credentials_set(&out->credentials, hr_string_of(key_id),
                                  hr_string_or_empty(getenv("GS_SECRET_ACCESS_KEY")),
                                  (hr_string){0});
    const char *token = HR_VARIABLE("GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_AUTH_TOKEN_FOR_TESTING");
    if (token)
        return hr_credentials_set(&out->credentials, (hr_string){0}, (hr_string){0},
                                  hr_string_of(token));
    HR_SCOPED(hr_text) file = {0};
    HR_TRY(read_credentials_file(&file));
    if (file.size == 0)
        return HR_OK;
    return hr_token_cache_get(&resource->remote->google_tokens, resource,
                              (hr_string){file.data, file.size}, fetch_token, &out->credentials);
}
