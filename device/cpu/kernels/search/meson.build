device_sources += files(
  'bounds.c',
  'keys.c',
  'rank.c',
  'unique.c',
)
