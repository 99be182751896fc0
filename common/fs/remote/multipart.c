#include "common/fs/remote/multipart.h"

#include "common/fs/remote/bucket.h"
#include "common/http/xml.h"
#include "common/log/log.h"
#include "common/system/clock.h"

static hr_status lacks(const hr_multipart *upload, const char *what) {
    return hr_error(HR_DATA_LOSS, "%s: the server's reply has no %s", upload->target->url.name,
                    what);
}

static hr_status begin(hr_multipart *upload) {
    HR_SCOPED(hr_request) request = {
        .resource = upload->target, .method = "POST", .query = "uploads="};
    HR_TRY(hr_request_finish(&request));
    upload->id = hr_xml_find(hr_exchange_body(request.exchange), "UploadId");
    hr_text_printf(&upload->manifest, "<CompleteMultipartUpload>");
    return upload->id ? HR_OK : lacks(upload, "UploadId");
}

/* Sends a request about the upload as a whole. */
static hr_status ask(hr_multipart *upload, hr_request *request) {
    hr_text_clear(&upload->query);
    hr_url_add_parameter(&upload->query, "uploadId", hr_string_of(upload->id));
    HR_TRY(hr_text_status(&upload->query));
    request->resource = upload->target;
    request->query = upload->query.data;
    return hr_request_finish(request);
}

hr_status hr_multipart_await(hr_multipart *upload) {
    hr_request *part = &upload->part;
    if (!part->method)
        return HR_OK;
    HR_TRY(hr_request_finish(part));
    HR_AUTO_FREE char *of_copy = hr_xml_find(hr_exchange_body(part->exchange), "ETag");
    hr_string etag = of_copy ? hr_string_of(of_copy) : hr_exchange_header(part->exchange, "etag");
    if (etag.size == 0)
        return lacks(upload, "ETag");
    hr_text_printf(&upload->manifest, "<Part><PartNumber>%d</PartNumber><ETag>%.*s</ETag></Part>",
                   upload->count, HR_STRING_ARGS(etag));
    hr_request_clear(part);
    *part = (hr_request){0};
    return HR_OK;
}

hr_status hr_multipart_add(hr_multipart *upload, hr_request part) {
    HR_TRY(upload->id ? hr_multipart_await(upload) : begin(upload));
    hr_text_clear(&upload->query);
    hr_text_printf(&upload->query, "partNumber=%d", ++upload->count);
    hr_url_add_parameter(&upload->query, "uploadId", hr_string_of(upload->id));
    HR_TRY(hr_text_status(&upload->query));
    upload->size += part.copy_source ? part.end - part.start : (int64_t)part.body.size;
    part.resource = upload->target;
    part.method = "PUT";
    part.query = upload->query.data;
    upload->part = part;
    return hr_request_send(&upload->part);
}

static bool is_in_place(const hr_multipart *upload) {
    hr_file_info info = {.size = -1};
    hr_status_free(hr_bucket_stat_object(upload->target, &info));
    return info.size == upload->size;
}

hr_status hr_multipart_complete(hr_multipart *upload) {
    HR_TRY(hr_multipart_await(upload));
    hr_text_printf(&upload->manifest, "</CompleteMultipartUpload>");
    HR_TRY(hr_text_status(&upload->manifest));
    HR_SCOPED(hr_request) request = {
        .method = "POST",
        .body = {upload->manifest.data, upload->manifest.size},
        .content_type = "application/xml",
    };
    hr_status status = ask(upload, &request);
    /* A try whose reply was lost has used the upload up. */
    if (status && !(hr_status_code(status) == HR_NOT_FOUND && request.tries.backoff.count > 0 &&
                    is_in_place(upload)))
        return status;
    hr_status_free(status);
    free(HR_MOVE(upload->id));
    return HR_OK;
}

/* Parts cost money for as long as they lie there, so a cancelled job tries this too. */
static void abandon(hr_multipart *upload) {
    hr_fs_terms *terms = &upload->target->terms, usual = *terms;
    *terms = (hr_fs_terms){.stall_limit = HR_MIN(usual.stall_limit, HR_SECOND)};
    HR_SCOPED(hr_request) request = {.method = "DELETE"};
    hr_log_failure(ask(upload, &request), "the parts of an upload are left behind");
    *terms = usual;
}

void hr_multipart_clear(hr_multipart *upload) {
    hr_request_clear(&upload->part);
    if (upload->id)
        abandon(upload);
    free(upload->id);
    hr_text_clear(&upload->query);
    hr_text_clear(&upload->manifest);
}
