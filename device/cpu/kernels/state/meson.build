device_sources += files(
  'entries.c',
  'resource.c',
  'table.c',
  'table_file.c',
  'table_ops.c',
  'variable.c',
)
