/* libjpeg's working memory, from the pool: it counts against the limit and faults no pages in. */
#include "common/base/macros.h"
#include "device/cpu/kernels/image/jpeg_session.h"

#define ALIGNMENT ((size_t)64)
#define CHUNK_SIZE (120 * HR_KIB)

/* All the coefficients of one component, which a file of several scans needs. */
struct jvirt_barray_control {
    JBLOCKARRAY rows;
    JDIMENSION width, height;
    JDIMENSION cleared; /* the rows before this one have been zeroed */
};

static size_t aligned(size_t size) {
    return (size + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
}

static hr_status add_block(hr_jpeg_session *session, size_t size) {
    HR_AUTO(hr_block) *block = NULL;
    HR_TRY(hr_block_new(session->context->memory, size, &block));
    session->spare = block->data;
    session->spare_size = size;
    if (session->arena)
        return hr_block_keep(session->arena, &block->object);
    session->arena = HR_MOVE(block);
    return HR_OK;
}

void *hr_jpeg_allocate(hr_jpeg_session *session, size_t size) {
    size = aligned(HR_MAX(size, 1));
    if (size > session->spare_size) {
        hr_status status = add_block(session, HR_MAX(size, CHUNK_SIZE));
        if (status)
            hr_jpeg_fail(session, status);
    }
    void *memory = session->spare;
    session->spare += size;
    session->spare_size -= size;
    return memory;
}

static void *allocate_bytes(j_common_ptr info, HR_UNUSED int pool, size_t size) {
    return hr_jpeg_allocate(hr_jpeg_session_of(info), size);
}

/* libjpeg's vector code needs each row aligned, and runs over into its padding. */
static JSAMPARRAY allocate_samples(j_common_ptr info, int pool, JDIMENSION width,
                                   JDIMENSION height) {
    size_t stride = aligned(width);
    JSAMPARRAY rows = allocate_bytes(info, pool, height * sizeof *rows);
    JSAMPLE *samples = allocate_bytes(info, pool, height * stride);
    for (JDIMENSION row = 0; row < height; row++)
        rows[row] = samples + row * stride;
    return rows;
}

static JBLOCKARRAY allocate_blocks(j_common_ptr info, int pool, JDIMENSION width,
                                   JDIMENSION height) {
    JBLOCKARRAY rows = allocate_bytes(info, pool, height * sizeof *rows);
    JBLOCK *blocks = allocate_bytes(info, pool, (size_t)height * width * sizeof *blocks);
    for (JDIMENSION row = 0; row < height; row++)
        rows[row] = blocks + (size_t)row * width;
    return rows;
}

static jvirt_barray_ptr request_coefficients(j_common_ptr info, int pool, HR_UNUSED boolean zeroed,
                                             JDIMENSION width, JDIMENSION height,
                                             HR_UNUSED JDIMENSION most_rows_at_once) {
    jvirt_barray_ptr array = allocate_bytes(info, pool, sizeof *array);
    *array = (struct jvirt_barray_control){
        .rows = allocate_blocks(info, pool, width, height), .width = width, .height = height};
    return array;
}

/* Rows are zeroed when first used, so that they are in the cache for that use. */
static JBLOCKARRAY access_coefficients(j_common_ptr info, jvirt_barray_ptr array, JDIMENSION first,
                                       JDIMENSION count, HR_UNUSED boolean writable) {
    if (first > array->height || count > array->height - first)
        hr_jpeg_fail(hr_jpeg_session_of(info),
                     hr_error(HR_INVALID_ARGUMENT, "Invalid JPEG data: a scan leaves the image"));
    for (; array->cleared < first + count; array->cleared++)
        memset(array->rows[array->cleared], 0, array->width * sizeof(JBLOCK));
    return array->rows + first;
}

void hr_jpeg_use_arena(hr_jpeg_session *session) {
    struct jpeg_memory_mgr *manager = session->info.mem;
    manager->alloc_small = allocate_bytes;
    manager->alloc_large = allocate_bytes;
    manager->alloc_sarray = allocate_samples;
    manager->alloc_barray = allocate_blocks;
    manager->request_virt_barray = request_coefficients;
    manager->access_virt_barray = access_coefficients;
}
