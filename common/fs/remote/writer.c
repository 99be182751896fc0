#include "common/fs/remote/writer.h"

#include "common/fs/remote/bucket.h"
#include "common/fs/remote/multipart.h"

#define FIRST_BUFFER (64 * HR_KIB)
#define FIRST_PART (8 * HR_MIB)
/* S3 copies 5 GiB at most, and may be given up on while it does. */
#define COPIED_PART ((int64_t)HR_GIB)

enum {
    /* An object has at most 10,000 parts, and this way those hold 8 TiB. */
    PARTS_OF_ONE_SIZE = 1000
};

typedef struct {
    char *data;
    size_t size, capacity;
} buffer;

typedef struct {
    hr_output output;
    hr_resource object;
    hr_multipart upload;
    buffer filling, sending;
} bucket_output;

static void release(const bucket_output *self, buffer *bytes) {
    if (bytes->data)
        hr_memory_give(self->object.terms.memory, bytes->data, bytes->capacity);
    *bytes = (buffer){0};
}

static size_t part_size(const bucket_output *self) {
    return FIRST_PART << HR_MIN(self->upload.count / PARTS_OF_ONE_SIZE, 9);
}

/* Most objects are small, so the first part's buffer grows in steps. */
static hr_status grow(bucket_output *self) {
    buffer *old = &self->filling;
    size_t capacity = self->upload.count > 0 || old->capacity >= FIRST_PART / 8
                          ? part_size(self)
                          : HR_MAX(4 * old->capacity, FIRST_BUFFER);
    void *data;
    HR_TRY_CTX(hr_memory_take(self->object.terms.memory, capacity, &data), "%s",
               self->object.url.name);
    buffer larger = {data, old->size, capacity};
    hr_copy_bytes(data, old->data, old->size);
    release(self, old);
    *old = larger;
    return HR_OK;
}

static hr_status await_part(bucket_output *self) {
    HR_TRY(hr_multipart_await(&self->upload));
    release(self, &self->sending);
    return HR_OK;
}

/* It travels while the next is filled, if there is memory for both. */
static hr_status send_part(bucket_output *self) {
    HR_TRY(await_part(self));
    self->sending = HR_MOVE(self->filling);
    hr_request part = {.body = {self->sending.data, self->sending.size}};
    HR_TRY(hr_multipart_add(&self->upload, part));
    bool has_room = hr_memory_headroom(self->object.terms.memory, part_size(self)) > 1;
    return has_room ? HR_OK : await_part(self);
}

static hr_status output_write(hr_output *output, const void *data, size_t size) {
    bucket_output *self = HR_CONTAINER_OF(output, bucket_output, output);
    buffer *filling = &self->filling;
    for (size_t done = 0, more; done < size; done += more) {
        if (filling->size == part_size(self))
            HR_TRY(send_part(self));
        if (filling->size == filling->capacity)
            HR_TRY(grow(self));
        more = HR_MIN(size - done, filling->capacity - filling->size);
        memcpy(filling->data + filling->size, (const char *)data + done, more);
        filling->size += more;
    }
    return HR_OK;
}

static hr_status output_sync(HR_UNUSED hr_output *output) {
    return HR_OK;
}

static hr_status output_close(hr_output *output) {
    bucket_output *self = HR_CONTAINER_OF(output, bucket_output, output);
    if (self->upload.count > 0) {
        HR_TRY(send_part(self));
        return hr_multipart_complete(&self->upload);
    }
    HR_SCOPED(hr_request) request = {.resource = &self->object,
                                     .method = "PUT",
                                     .body = {self->filling.data, self->filling.size}};
    return hr_request_finish(&request);
}

static void output_destroy(hr_output *output) {
    bucket_output *self = HR_CONTAINER_OF(output, bucket_output, output);
    hr_multipart_clear(&self->upload);
    release(self, &self->filling);
    release(self, &self->sending);
    hr_resource_clear(&self->object);
    free(self);
}

hr_status hr_bucket_create(hr_resource *object, hr_output **out) {
    static const hr_output_vtable vtable = {
        .write = output_write,
        .sync = output_sync,
        .close = output_close,
        .destroy = output_destroy,
    };
    bucket_output *self;
    HR_TRY(HR_NEW(self));
    *self = (bucket_output){
        .output = {&vtable}, .object = HR_MOVE(*object), .upload.target = &self->object};
    *out = &self->output;
    return HR_OK;
}

hr_status hr_bucket_copy(hr_resource *from, hr_resource *to) {
    hr_file_info info;
    HR_TRY(hr_bucket_stat_object(from, &info));
    /* Google copies any size at once, and no parts. */
    if (info.size <= COPIED_PART || to->service == HR_GCS) {
        HR_SCOPED(hr_request) request = {.resource = to, .method = "PUT", .copy_source = from};
        return hr_request_finish(&request);
    }
    HR_SCOPED(hr_multipart) upload = {.target = to};
    for (int64_t start = 0, end; start < info.size; start = end) {
        end = start + HR_MIN(COPIED_PART, info.size - start);
        HR_TRY(hr_multipart_add(&upload,
                                (hr_request){.copy_source = from, .start = start, .end = end}));
    }
    return hr_multipart_complete(&upload);
}
