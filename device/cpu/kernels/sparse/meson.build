device_sources += files(
  'arithmetic.c',
  'count.c',
  'cross.c',
  'dense.c',
  'edit_distance.c',
  'empty_rows.c',
  'matmul.c',
  'rearrange.c',
  'reduce.c',
  'serialize.c',
  'sets.c',
  'sparse.c',
)
