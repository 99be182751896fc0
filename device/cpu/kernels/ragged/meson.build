device_sources += files('dense.c', 'range.c', 'splits.c', 'variant.c')
