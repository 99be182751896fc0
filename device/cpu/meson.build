device_sources += files('kernels/families.c')
