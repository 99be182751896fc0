unit_tests += {'common/test_map': common_dep}
unit_tests += {'common/test_rpc': rpc_dep}
