device_sources += files(
  'bilinear.c',
  'decode.c',
  'jpeg.c',
  'jpeg_memory.c',
  'jpeg_session.c',
  'png.c',
  'resize.c',
)
device_avx2_sources += files(
  'bilinear_avx2.c',
  'huffman_avx2.c',
  'huffman_tables_avx2.c',
  'idct_avx2.c',
  'jpeg_scan_avx2.c',
)
device_needs += [dependency('libjpeg'), dependency('libpng')]
