device_sources += files(
  'bilinear.c',
  'bmp.c',
  'colour.c',
  'crop.c',
  'decode.c',
  'draw.c',
  'encode.c',
  'filters.c',
  'gif.c',
  'jpeg.c',
  'jpeg_encode.c',
  'jpeg_memory.c',
  'jpeg_session.c',
  'patches.c',
  'pixels.c',
  'png.c',
  'png_encode.c',
  'resample.c',
  'resize.c',
  'scale.c',
  'suppress.c',
  'warp.c',
  'webp.c',
)
device_avx2_sources += files(
  'bilinear_avx2.c',
  'huffman_avx2.c',
  'huffman_tables_avx2.c',
  'idct_avx2.c',
  'jpeg_scan_avx2.c',
)
device_needs += [
  cc.find_library('gif', has_headers: 'gif_lib.h'),
  dependency('libjpeg'),
  dependency('libpng'),
  dependency('libwebp'),
  dependency('libwebpdemux'),
]

device_variants += static_library(
  'hr_image_loops',
  'loops/loops_plain.c',
  c_args: math_loop_args,
  dependencies: common_dep,
)
if is_x86
  device_variants += static_library(
    'hr_image_loops_avx2',
    'loops/loops_avx2.c',
    c_args: math_loop_args + avx2_args,
    dependencies: common_dep,
  )
endif
