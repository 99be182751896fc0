device_sources += files(
  'elements.c',
  'fill.c',
  'gather.c',
  'join.c',
  'mirror.c',
  'range.c',
  'rearrange.c',
  'reshape.c',
  'shape.c',
  'split.c',
  'strided_slice.c',
)
device_avx2_sources += files('mirror_avx2.c')
