device_sources += files(
  'bounding_box.c',
  'distributions.c',
  'draw.c',
  'multinomial.c',
  'shuffle.c',
  'source.c',
)
