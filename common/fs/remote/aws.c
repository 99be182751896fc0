/* The account for s3://, found as AWS's own tools find it, but never from a metadata service. */
#include <stdio.h>
#include <time.h>

#include "common/base/trim.h"
#include "common/fs/remote/account.h"
#include "common/fs/remote/aws_profile.h"
#include "common/fs/remote/request.h"
#include "common/http/xml.h"
#include "common/system/clock.h"

static hr_string setting(const char *variable, const hr_aws_profile *profile, const char *key) {
    return variable ? hr_string_of(variable) : hr_aws_profile_get(profile, key);
}

static bool is_turned_off(const char *name) {
    const char *value = HR_VARIABLE(name);
    return value && (hr_streq(value, "0") || strcasecmp(value, "false") == 0);
}

static const char *domain_of(const char *region) {
    return hr_starts_with(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
}

static hr_status find_region(const hr_aws_profile *profile, char region[HR_REGION_SIZE]) {
    hr_string name = setting(HR_VARIABLE("AWS_REGION", "AWS_DEFAULT_REGION"), profile, "region");
    if (name.size == 0)
        name = hr_string_of("us-east-1");
    HR_REQUIRE(hr_is_region(name), "'%.*s' is not a region", HR_STRING_ARGS(name));
    snprintf(region, HR_REGION_SIZE, "%.*s", HR_STRING_ARGS(name));
    return HR_OK;
}

static hr_status find_ca_file(const hr_aws_profile *profile, char **out) {
    hr_string path = setting(HR_VARIABLE("AWS_CA_BUNDLE"), profile, "ca_bundle");
    return path.size > 0 ? hr_format(out, "%.*s", (int)path.size, path.data) : HR_OK;
}

static hr_status find_endpoint(const hr_resource *resource, const hr_aws_profile *profile,
                               hr_account *account) {
    const char *scheme = is_turned_off("S3_USE_HTTPS") ? "http://" : "https://";
    hr_string chosen =
        setting(HR_VARIABLE("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "S3_ENDPOINT"), profile,
                "endpoint_url");
    if (chosen.size > 0)
        return hr_endpoint_parse(chosen, scheme, &account->endpoint);
    /* AWS's certificates cover one label before the region's name. */
    hr_string bucket = hr_url_host(&resource->url);
    bool is_label = strspn(bucket.data, "abcdefghijklmnopqrstuvwxyz0123456789-") == bucket.size;
    account->has_bucket_in_host = is_label;
    HR_AUTO_FREE char *host = NULL;
    HR_TRY(hr_format(&host, "%.*s%ss3.%s.%s", is_label ? (int)bucket.size : 0, bucket.data,
                     is_label ? "." : "", account->region, domain_of(account->region)));
    return hr_endpoint_parse(hr_string_of(host), scheme, &account->endpoint);
}

static hr_status read_session(hr_string reply, hr_credentials *out, int64_t *lifetime) {
    HR_AUTO_FREE char *key_id = hr_xml_find(reply, "AccessKeyId");
    HR_AUTO_FREE char *secret = hr_xml_find(reply, "SecretAccessKey");
    HR_AUTO_FREE char *token = hr_xml_find(reply, "SessionToken");
    HR_AUTO_FREE char *expiry = hr_xml_find(reply, "Expiration");
    struct tm end = {0};
    HR_REQUIRE(key_id && secret && expiry && strptime(expiry, "%Y-%m-%dT%H:%M:%S", &end),
               "STS answered without credentials");
    *lifetime = hr_milliseconds(1000 * HR_MAX(timegm(&end) - time(NULL), 0));
    return hr_credentials_set(out, hr_string_of(key_id), hr_string_of(secret),
                              hr_string_or_empty(token));
}

static hr_status ask_sts(const hr_resource *user, hr_string form, hr_credentials *out,
                         int64_t *lifetime) {
    HR_SCOPED(hr_aws_profile) profile = {0};
    HR_SCOPED(hr_account) account = {0};
    HR_TRY(hr_aws_profile_read(&profile));
    HR_TRY(find_region(&profile, account.region));
    HR_TRY(find_ca_file(&profile, &account.ca_file));
    HR_AUTO_FREE char *usual = NULL;
    HR_TRY(hr_format(&usual, "https://sts.%s.%s", account.region, domain_of(account.region)));
    const char *chosen = HR_VARIABLE("AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL");
    HR_SCOPED(hr_text) reply = {0};
    HR_TRY(hr_post_form(user, chosen ? chosen : usual, account.ca_file, form, &reply));
    return read_session((hr_string){reply.data, reply.size}, out, lifetime);
}

static hr_status assume_role(const hr_resource *resource, hr_string role, hr_string token_file,
                             hr_string session, hr_credentials *out) {
    HR_REQUIRE(role.size > 0, "a web identity token needs a role (AWS_ROLE_ARN)");
    HR_AUTO_FREE char *path = NULL;
    HR_SCOPED(hr_text) token = {0};
    HR_TRY(hr_format(&path, "%.*s", (int)token_file.size, token_file.data));
    HR_TRY(hr_read_own_file(path, &token));
    HR_SCOPED(hr_text) form = {0};
    hr_text_printf(&form, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15");
    hr_url_add_parameter(&form, "RoleArn", role);
    hr_url_add_parameter(&form, "RoleSessionName",
                         session.size > 0 ? session : hr_string_of("headrace"));
    hr_url_add_parameter(&form, "WebIdentityToken",
                         hr_string_trim((hr_string){token.data, token.size}));
    HR_TRY(hr_text_status(&form));
    return hr_token_cache_get(&resource->remote->aws_tokens, resource,
                              (hr_string){form.data, form.size}, ask_sts, out);
}

static hr_status credentials_of(const hr_resource *resource, const hr_aws_profile *profile,
                                hr_credentials *out) {
    hr_string token_file = hr_aws_profile_get(profile, "web_identity_token_file");
    hr_string role = hr_aws_profile_get(profile, "role_arn");
    if (token_file.size > 0)
        return assume_role(resource, role, token_file,
                           hr_aws_profile_get(profile, "role_session_name"), out);
    HR_TRY(hr_credentials_set(out, hr_aws_profile_get(profile, "aws_access_key_id"),
                              hr_aws_profile_get(profile, "aws_secret_access_key"),
                              hr_aws_profile_get(profile, "aws_session_token")));
    /* To go on without them would be to ask as someone else. */
    static const char *const others[] = {"role_arn", "credential_process", "sso_session",
                                         "sso_start_url"};
    for (size_t i = 0; i < (out->key_id ? 1 : HR_COUNT_OF(others)); i++)
        HR_REQUIRE(hr_aws_profile_get(profile, others[i]).size == 0,
                   "the profile '%s' has a %s, but only keys and web identities are supported",
                   profile->name, others[i]);
    return HR_OK;
}

static hr_status find_credentials(const hr_resource *resource, const hr_aws_profile *profile,
                                  hr_credentials *out) {
    const char *key_id = HR_VARIABLE("AWS_ACCESS_KEY_ID");
    const char *token_file = HR_VARIABLE("AWS_WEB_IDENTITY_TOKEN_FILE");
    if (key_id)
        return hr_credentials_set(out, hr_string_of(key_id),
                                  hr_string_or_empty(getenv("AWS_SECRET_ACCESS_KEY")),
                                  hr_string_or_empty(getenv("AWS_SESSION_TOKEN")));
    if (token_file)
        return assume_role(resource, hr_string_or_empty(getenv("AWS_ROLE_ARN")),
                           hr_string_of(token_file),
                           hr_string_or_empty(getenv("AWS_ROLE_SESSION_NAME")), out);
    return credentials_of(resource, profile, out);
}

hr_status hr_aws_account(const hr_resource *resource, hr_account *out) {
    HR_SCOPED(hr_aws_profile) profile = {0};
    HR_TRY(hr_aws_profile_read(&profile));
    HR_TRY(find_region(&profile, out->region));
    hr_resource_recall_region(resource, out->region);
    HR_TRY(find_endpoint(resource, &profile, out));
    HR_TRY(find_ca_file(&profile, &out->ca_file));
    out->trusts_anyone = is_turned_off("S3_VERIFY_SSL");
    HR_TRY(find_credentials(resource, &profile, &out->credentials));
    if (!out->credentials.key_id)
        hr_credentials_clear(&out->credentials);
    return HR_OK;
}
