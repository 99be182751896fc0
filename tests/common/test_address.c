#include "common/base/macros.h"
#include "common/rpc/address.h"
#include "tests/testing.h"

START_TEST(splits_addresses) {
    static const struct {
        const char *address, *host;
        int port;
    } cases[] = {
        {"localhost:5050", "localhost", 5050},
        {"10.0.0.1:0", "10.0.0.1", 0},
        {"[::1]:65535", "::1", 65535},
        {"[fe80::1%eth0]", "fe80::1%eth0", -1},
        {"fd00::2", "fd00::2", -1},
        {"worker:%port%", "worker", -1},
        {"worker", "worker", -1},
        {"worker:", "worker", -1},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        hr_host host;
        int port;
        ASSERT_OK(hr_address_split(cases[i].address, &host, &port));
        ck_assert_str_eq(host.text, cases[i].host);
        ck_assert_int_eq(port, cases[i].port);
    }
}
END_TEST

START_TEST(refuses_malformed_addresses) {
    hr_host host;
    int port;
    char overlong[300] = {0};
    memset(overlong, 'a', sizeof overlong - 1);
    ASSERT_FAILS(hr_address_split(overlong, &host, &port), HR_INVALID_ARGUMENT, "too long");
    ASSERT_FAILS(hr_address_split("", &host, &port), HR_INVALID_ARGUMENT, "no host");
    ASSERT_FAILS(hr_address_split(":80", &host, &port), HR_INVALID_ARGUMENT, "no host");
    ASSERT_FAILS(hr_address_split("[::1", &host, &port), HR_INVALID_ARGUMENT, "[host]:port");
    ASSERT_FAILS(hr_address_split("[::1]80", &host, &port), HR_INVALID_ARGUMENT, "[host]:port");
    ASSERT_FAILS(hr_address_split("a:65536", &host, &port), HR_INVALID_ARGUMENT, "above 65535");
    ASSERT_FAILS(hr_address_split("a:99999999999999999999", &host, &port), HR_INVALID_ARGUMENT,
                 "above 65535");
}
END_TEST

START_TEST(joins_with_brackets_where_needed) {
    static const char *const cases[][2] = {{"a", "a:1"}, {"::1", "[::1]:1"}, {"[::1]", "[::1]:1"}};
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        HR_AUTO_FREE char *address = NULL;
        ASSERT_OK(hr_address_join(cases[i][0], "1", &address));
        ck_assert_str_eq(address, cases[i][1]);
    }
}
END_TEST

/* Only numbers and localhost, so that no name server is asked. */
START_TEST(classifies_hosts) {
    static const struct {
        const char *host;
        bool loopback, wildcard, local;
    } cases[] = {
        {NULL, true, false, true},
        {"", true, false, true},
        {"LocalHost", true, false, true},
        {"127.8.9.10", true, false, true},
        {"[::1]", true, false, true},
        {"::ffff:127.0.0.1", true, false, true},
        {"0.0.0.0", false, true, true},
        {"[::]", false, true, true},
        {"203.0.113.7", false, false, false},
        {"2001:db8::7", false, false, false},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        ck_assert_int_eq(hr_host_is_loopback(cases[i].host), cases[i].loopback);
        ck_assert_int_eq(hr_host_is_wildcard(cases[i].host), cases[i].wildcard);
        bool local;
        ASSERT_OK(hr_host_is_local(cases[i].host, &local));
        ck_assert_int_eq(local, cases[i].local);
    }
}
END_TEST

START_TEST(finds_the_source_of_a_route) {
    hr_host source;
    ASSERT_OK(hr_host_route_source("127.0.0.1", &source));
    ck_assert_str_eq(source.text, "127.0.0.1");
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, splits_addresses);
    tcase_add_test(tests, refuses_malformed_addresses);
    tcase_add_test(tests, joins_with_brackets_where_needed);
    tcase_add_test(tests, classifies_hosts);
    tcase_add_test(tests, finds_the_source_of_a_route);
}
