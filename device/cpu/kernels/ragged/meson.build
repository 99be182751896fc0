device_sources += files('dense.c', 'nested.c', 'range.c', 'splits.c', 'variant.c')
