#include "dispatcher/store/wal.h"

#include <endian.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "common/base/alloc.h"

/* Its lowest bit says that checksums read the data as big-endian words. */
#define MAGIC 0x377f0682U
#define MIN_PAGE_SIZE 512
#define MAX_PAGE_SIZE 65536

/* The fields are big-endian. */
typedef struct {
    uint32_t magic, format, page_size, checkpoint, salt[2], checksum[2];
} log_header;

typedef struct {
    uint32_t page, pages_after_commit, salt[2], checksum[2];
} frame_header;

typedef struct {
    bool big_endian;
    uint32_t sums[2];
} running_checksum;

HR_DEFINE_AUTO(FILE, fclose)

static void add(running_checksum *running, const void *data, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (const char *)data + at, sizeof word);
        size_t turn = at / sizeof word % 2;
        running->sums[turn] +=
            (running->big_endian ? be32toh(word) : le32toh(word)) + running->sums[1 - turn];
    }
}

static bool agrees(const running_checksum *running, const uint32_t stored[2]) {
    return running->sums[0] == be32toh(stored[0]) && running->sums[1] == be32toh(stored[1]);
}

/* Frames with another salt are left from before the last checkpoint. A transaction is synced
 * before the next begins, so a crash can tear only one. */
static hr_status verify_frames(FILE *file, const log_header *header, running_checksum running) {
    size_t page_size = be32toh(header->page_size);
    HR_AUTO_FREE char *page = NULL;
    HR_TRY(HR_NEW_ARRAY(page, page_size));
    bool broken = false;
    int commits_dropped = 0;
    frame_header frame;
    while (fread(&frame, sizeof frame, 1, file) == 1 && fread(page, page_size, 1, file) == 1) {
        bool current = memcmp(frame.salt, header->salt, sizeof frame.salt) == 0;
        add(&running, &frame, offsetof(frame_header, salt));
        add(&running, page, page_size);
        broken |= !current || !agrees(&running, frame.checksum);
        commits_dropped += broken && current && frame.pages_after_commit != 0;
    }
    if (commits_dropped > 1)
        return hr_error(HR_DATA_LOSS, "its write-ahead log has a bad frame before %d commits",
                        commits_dropped);
    return HR_OK;
}

static hr_status verify(FILE *file) {
    log_header header;
    if (fread(&header, sizeof header, 1, file) != 1)
        return HR_OK;
    uint32_t magic = be32toh(header.magic), page_size = be32toh(header.page_size);
    running_checksum running = {.big_endian = magic & 1};
    add(&running, &header, offsetof(log_header, checksum));
    if ((magic & ~1U) != MAGIC || !agrees(&running, header.checksum) || page_size == 0 ||
        page_size % MIN_PAGE_SIZE != 0 || page_size > MAX_PAGE_SIZE)
        return hr_error(HR_DATA_LOSS, "its write-ahead log has a bad header");
    return verify_frames(file, &header, running);
}

hr_status hr_wal_verify(const char *path) {
    HR_AUTO(FILE) *file = fopen(path, "rbe");
    if (!file)
        return hr_error_from_errno(errno, "cannot open %s", path);
    HR_TRY(verify(file));
    return ferror(file) ? hr_error_from_errno(errno, "cannot read %s", path) : HR_OK;
}
