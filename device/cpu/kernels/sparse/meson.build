device_sources += files(
  'arithmetic.c',
  'count.c',
  'cross.c',
  'dense.c',
  'empty_rows.c',
  'rearrange.c',
  'reduce.c',
  'segments.c',
  'serialize.c',
  'sets.c',
  'sparse.c',
)
