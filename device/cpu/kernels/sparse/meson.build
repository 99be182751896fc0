device_sources += files('dense.c', 'serialize.c', 'sparse.c')
