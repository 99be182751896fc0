/* A TFRecord is its length, the length's masked checksum, its bytes and their masked checksum, with
 * the numbers in little-endian order. */
#pragma once

enum {
    HR_TFRECORD_LENGTH_BYTES = 8,
    HR_TFRECORD_CRC_BYTES = 4,
    HR_TFRECORD_HEADER_BYTES = HR_TFRECORD_LENGTH_BYTES + HR_TFRECORD_CRC_BYTES,
    HR_TFRECORD_FRAME_BYTES = HR_TFRECORD_HEADER_BYTES + HR_TFRECORD_CRC_BYTES,
};
