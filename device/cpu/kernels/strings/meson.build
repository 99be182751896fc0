device_sources += files('hash.c')
