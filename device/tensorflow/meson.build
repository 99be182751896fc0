tensorflow_shared_sources = files('channel.c', 'confinement.c')
device_sources += tensorflow_shared_sources
device_sources += files(
  'attrs.c',
  'command.c',
  'device.c',
  'mirrors.c',
  'ops.c',
  'process.c',
  'session.c',
  'values.c',
)
device_needs += dependency('dl')

tensorflow_child_sources = tensorflow_shared_sources + files(
  'child/host_call.c',
  'child/library.c',
  'child/main.c',
  'child/requests.c',
  'child/session.c',
  'child/values.c',
)

# In a header, so that a new prefix rebuilds one file.
tensorflow_child_dir = get_option('libexecdir') / 'headrace'
configure_file(
  output: 'install_path.h',
  configuration: {'HR_LIBEXEC_DIR': '"@0@"'.format(get_option('prefix') / tensorflow_child_dir)},
)
