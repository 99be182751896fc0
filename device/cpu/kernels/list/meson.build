device_sources += files('list.c', 'read.c', 'write.c')
