executable('files', 'files.c', dependencies: common_dep)
unit_tests += {'storage/test_addresses': common_dep}
