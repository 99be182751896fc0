device_sources += files(
  'client.c',
  'executable.c',
  'fold.c',
  'fuse.c',
  'fused.c',
  'lower.c',
  'program.c',
  'prune.c',
  'schedule.c',
  'signature.c',
  'survey.c',
)
device_sources += files('kernels/families.c')
subdir('kernels/array')
subdir('kernels/math')
subdir('kernels/linear')
subdir('kernels/list')
subdir('kernels/search')
subdir('kernels/image')
subdir('kernels/audio')
subdir('kernels/random')
subdir('kernels/parse')
subdir('kernels/strings')
subdir('kernels/control')
subdir('kernels/state')
subdir('kernels/ragged')
subdir('kernels/sparse')
