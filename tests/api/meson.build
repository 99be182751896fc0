unit_tests += {'api/test_servers': [declare_dependency(link_with: libheadrace), common_dep]}
