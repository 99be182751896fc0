#include "common/fs/remote/resource.h"

#include <ctype.h>
#include <stdio.h>

static void destroy(hr_object *object) {
    hr_remote *remote = (hr_remote *)object;
    hr_http_client_free(remote->http);
    hr_names_clear(&remote->roots);
    hr_token_cache_clear(&remote->aws_tokens);
    hr_token_cache_clear(&remote->google_tokens);
    HR_FOR_EACH (known, &remote->regions)
        free(known->bucket);
    free(remote->regions.items);
    pthread_mutex_destroy(&remote->mutex);
    free(remote);
}

hr_status hr_remote_new(bool is_confined, hr_remote **out) {
    static const hr_object_type type = {.name = "remote storage", .destroy = destroy};
    hr_remote *remote;
    HR_TRY(HR_NEW(remote));
    *remote = (hr_remote){
        .is_confined = is_confined,
        .aws_tokens.mutex = PTHREAD_MUTEX_INITIALIZER,
        .google_tokens.mutex = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    hr_object_init(&remote->object, &type);
    HR_AUTO(hr_object) *owner = &remote->object;
    HR_TRY(hr_http_client_new(&remote->http));
    *out = (hr_remote *)HR_MOVE(owner);
    return HR_OK;
}

void hr_remote_unref(hr_remote *remote) {
    hr_object_unref((hr_object *)remote);
}

bool hr_is_web_scheme(hr_string scheme) {
    return hr_string_is(scheme, "http") || hr_string_is(scheme, "https");
}

bool hr_is_bucket_scheme(hr_string scheme) {
    return hr_string_is(scheme, "s3") || hr_string_is(scheme, "gs");
}

static hr_service service_of(const char *url) {
    return hr_starts_with(url, "s3:") ? HR_S3 : hr_starts_with(url, "gs:") ? HR_GCS : HR_WEB;
}

static hr_status parse(const char *text, hr_url *out) {
    return service_of(text) == HR_WEB ? hr_url_parse(text, out) : hr_url_parse_bucket(text, out);
}

hr_status hr_remote_add_root(hr_remote *remote, const char *url) {
    HR_SCOPED(hr_url) root = {0};
    HR_TRY_CTX(parse(url, &root), "--data-root");
    HR_REQUIRE(!root.query && !root.login, "--data-root %s may have neither a query nor a login",
               root.name);
    return hr_names_add(&remote->roots, hr_string_of(root.name));
}

static hr_status check_roots(const hr_remote *remote, const hr_url *url) {
    if (!remote->is_confined)
        return HR_OK;
    HR_FOR_EACH (root, &remote->roots)
        if (hr_url_is_under(url, *root))
            return HR_OK;
    return hr_error(HR_PERMISSION_DENIED, "%s lies outside every --data-root", url->name);
}

static hr_resource unnamed(hr_remote *remote, const hr_fs_terms *terms, hr_service service) {
    hr_object_ref(&remote->object);
    return (hr_resource){.remote = remote, .terms = *terms, .service = service};
}

hr_status hr_resource_at(hr_remote *remote, const hr_fs_terms *terms, const char *url,
                         hr_resource *out) {
    *out = unnamed(remote, terms, service_of(url));
    HR_TRY(parse(url, &out->url));
    if (!terms->memory)
        return hr_error(HR_UNIMPLEMENTED, "%s: only a local path will do here", out->url.name);
    return check_roots(remote, &out->url);
}

hr_status hr_resource_token_service(const hr_resource *user, const char *url, hr_resource *out) {
    *out = unnamed(user->remote, &user->terms, HR_TOKEN_SERVICE);
    return hr_url_parse(url, &out->url);
}

void hr_resource_clear(hr_resource *resource) {
    hr_url_clear(&resource->url);
    hr_url_clear(&resource->moved_to);
    hr_remote_unref(HR_MOVE(resource->remote));
}

hr_status hr_resource_move(hr_resource *resource, const char *location) {
    HR_SCOPED(hr_url) target = {0};
    hr_status status = hr_url_parse(location, &target);
    if (status)
        return hr_recode(status, HR_FAILED_PRECONDITION);
    const hr_url *from = resource->moved_to.name ? &resource->moved_to : &resource->url;
    if (hr_starts_with(from->name, "https:") && !hr_starts_with(target.name, "https:"))
        return hr_error(HR_FAILED_PRECONDITION, "%s is not encrypted", target.name);
    HR_TRY(check_roots(resource->remote, &target));
    hr_url_clear(&resource->moved_to);
    resource->moved_to = HR_MOVE(target);
    return HR_OK;
}

bool hr_is_region(hr_string text) {
    for (size_t i = 0; i < text.size; i++)
        if (!isalnum((unsigned char)text.data[i]) && text.data[i] != '-' && text.data[i] != '_')
            return false;
    return text.size > 0 && text.size < HR_REGION_SIZE;
}

static hr_bucket_region *find_region(const hr_resource *resource) {
    HR_FOR_EACH (known, &resource->remote->regions)
        if (hr_string_is(hr_url_host(&resource->url), known->bucket))
            return known;
    return NULL;
}

void hr_resource_recall_region(const hr_resource *resource, char region[HR_REGION_SIZE]) {
    HR_LOCK(&resource->remote->mutex);
    const hr_bucket_region *known = find_region(resource);
    if (known)
        memcpy(region, known->region, HR_REGION_SIZE);
}

hr_status hr_resource_learn_region(const hr_resource *resource, hr_string region) {
    hr_remote *remote = resource->remote;
    HR_LOCK(&remote->mutex);
    hr_bucket_region *known = find_region(resource);
    if (!known) {
        HR_TRY(HR_VECTOR_RESERVE(&remote->regions, 1));
        known = &remote->regions.items[remote->regions.count];
        HR_TRY(hr_format(&known->bucket, "%.*s", HR_STRING_ARGS(hr_url_host(&resource->url))));
        remote->regions.count++;
    }
    snprintf(known->region, sizeof known->region, "%.*s", HR_STRING_ARGS(region));
    return HR_OK;
}
