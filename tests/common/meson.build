unit_tests += {'common/test_map': common_dep}
unit_tests += {'common/test_rpc': rpc_dep}
unit_tests += {'common/test_crc32c': common_dep}
unit_tests += {'common/test_fs': common_dep}
unit_tests += {'common/test_records': common_dep}
unit_tests += {'common/test_copy': common_dep}
