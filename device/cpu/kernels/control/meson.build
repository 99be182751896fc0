device_sources += files('assertion.c', 'body.c', 'branch.c', 'loop.c')
