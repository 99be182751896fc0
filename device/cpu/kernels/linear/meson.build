device_sources += files(
  'convolution.c',
  'einsum.c',
  'loops.c',
  'matmul.c',
  'pooling.c',
  'product.c',
  'solve.c',
  'window.c',
)
device_avx2_sources += files('loops_avx2.c')
