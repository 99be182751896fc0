#include "common/records/snappy_blocks.h"

#include <endian.h>
#include <snappy-c.h>

#include "common/base/macros.h"
#include "common/records/reader.h"

/* At best, 3 bytes stand for 64. A block that claims more is not worth memory. */
#define MOST_EXPANSION 22

static hr_status damaged(const hr_snappy_blocks *blocks, const char *how) {
    return hr_error(HR_DATA_LOSS, "%s: the SNAPPY block at offset %jd is %s",
                    hr_file_path(blocks->file), blocks->offset, how);
}

static hr_status read_exactly(hr_snappy_blocks *blocks, size_t skipped, void *data, size_t size) {
    size_t got = 0;
    HR_TRY(hr_file_read(blocks->file, blocks->offset + (int64_t)skipped, data, size, &got));
    return got == size ? HR_OK : damaged(blocks, "truncated");
}

static hr_status expand_next(hr_snappy_blocks *blocks) {
    uint32_t header = 0;
    HR_TRY(read_exactly(blocks, 0, &header, sizeof header));
    size_t packed_size = be32toh(header), size = 0;
    int64_t end = blocks->offset + (int64_t)(sizeof header + packed_size);
    if (end > hr_file_size(blocks->file))
        return damaged(blocks, "truncated");
    HR_AUTO(hr_block) *packed = NULL;
    HR_AUTO(hr_block) *expanded = NULL;
    HR_TRY(hr_block_new(blocks->memory, packed_size, &packed));
    HR_TRY(read_exactly(blocks, sizeof header, packed->data, packed_size));
    if (snappy_uncompressed_length(packed->data, packed_size, &size) != SNAPPY_OK ||
        size > MOST_EXPANSION * packed_size)
        return damaged(blocks, "corrupted");
    if (size > HR_MAX_UNVERIFIED_RECORD)
        return hr_error(HR_RESOURCE_EXHAUSTED,
                        "%s: the SNAPPY block at offset %jd expands past the limit of %zu bytes",
                        hr_file_path(blocks->file), blocks->offset, HR_MAX_UNVERIFIED_RECORD);
    HR_TRY(hr_block_new(blocks->memory, size, &expanded));
    if (snappy_uncompress(packed->data, packed_size, expanded->data, &size) != SNAPPY_OK)
        return damaged(blocks, "corrupted");
    blocks->block = HR_MOVE(expanded);
    blocks->taken = 0;
    blocks->offset = end;
    return HR_OK;
}

hr_status hr_snappy_blocks_read(hr_snappy_blocks *blocks, char *data, size_t size, size_t *got) {
    *got = 0;
    while (*got < size && (blocks->block || blocks->offset < hr_file_size(blocks->file))) {
        if (!blocks->block)
            HR_TRY(expand_next(blocks));
        size_t part = HR_MIN(size - *got, blocks->block->size - blocks->taken);
        memcpy(data + *got, blocks->block->data + blocks->taken, part);
        *got += part;
        blocks->taken += part;
        if (blocks->taken == blocks->block->size)
            hr_snappy_blocks_clear(blocks);
    }
    return HR_OK;
}

void hr_snappy_blocks_clear(hr_snappy_blocks *blocks) {
    hr_block_unref(HR_MOVE(blocks->block));
}
