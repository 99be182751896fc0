/* A faster way from the usual JPEG, which has one Huffman-coded scan, to its components' samples.
 *
 * It takes the place of one stage of libjpeg, which still reads the header, upsamples and converts
 * colours. It gives the same samples, or gives up: what damage does is left to libjpeg. */
#pragma once

#include "device/cpu/kernels/image/jpeg_session.h"

/* Call it after jpeg_start_decompress. It does nothing for other kinds of file. Otherwise, damage
 * that is met later ends the session with ABORTED, and the file must be decoded without this. */
void hr_jpeg_take_over_scan_avx2(hr_jpeg_session *session);
