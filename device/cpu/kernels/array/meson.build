device_sources += files(
  'diagonal.c',
  'elements.c',
  'fill.c',
  'gather.c',
  'join.c',
  'mirror.c',
  'range.c',
  'rearrange.c',
  'reshape.c',
  'scatter.c',
  'shape.c',
  'shift.c',
  'split.c',
  'strided_slice.c',
)
device_avx2_sources += files('mirror_avx2.c')
