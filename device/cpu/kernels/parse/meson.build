device_sources += files(
  'convert.c',
  'csv.c',
  'csv_split.c',
  'decompress.c',
  'example.c',
  'example_batch.c',
  'example_layout.c',
  'example_outputs.c',
  'example_spec.c',
  'example_wire.c',
  'feature_list.c',
  'number.c',
  'raw.c',
  'sequence_example.c',
  'short_entry.c',
  'varints.c',
)
device_avx2_sources += files('csv_split_avx2.c', 'short_entry_avx2.c', 'varints_avx2.c')
device_needs += dependency('libzstd')
