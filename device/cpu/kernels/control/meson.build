device_sources += files('assertion.c', 'body.c', 'branch.c', 'loop.c')
device_sources += files('print.c', 'summary.c')
