device_sources += files(
  'bounding_box.c',
  'candidates.c',
  'counts.c',
  'distributions.c',
  'draw.c',
  'gamma.c',
  'index_shuffle.c',
  'multinomial.c',
  'parametric.c',
  'shuffle.c',
  'source.c',
  'truncated_normal.c',
)
