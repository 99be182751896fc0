device_sources = files('client.c', 'transcript.c', 'op.c')
device_avx2_sources = []
device_variants = [] # libraries that are compiled with their own flags
device_needs = [common_dep]

subdir('cpu')
subdir('tensorflow')

if is_x86 and device_avx2_sources.length() > 0
  device_variants += static_library(
    'hr_device_avx2',
    device_avx2_sources,
    c_args: avx2_args + ['-O3'],
    dependencies: device_needs,
  )
endif

device_lib = static_library(
  'hr_device',
  device_sources,
  c_args: '-O3',
  link_whole: device_variants,
  dependencies: device_needs,
)
device_dep = declare_dependency(link_with: device_lib, dependencies: device_needs)
