unit_tests += {'common/test_map': common_dep}
