device_sources += files('case.c', 'format.c', 'hash.c', 'join.c', 'split.c', 'substring.c')
