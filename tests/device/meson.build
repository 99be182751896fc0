executable('run_function', 'run_function.c', dependencies: device_dep)
