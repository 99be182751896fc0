/* Where requests would go, and where they never do. Nothing here opens a connection. */
#include <arpa/inet.h>

#include "common/fs/remote/account.h"
#include "common/http/client.h"
#include "tests/testing.h"

static const struct {
    const char *url, *variable, *value, *endpoint;
    bool has_bucket_in_host;
} buckets[] = {
    {"s3://data/a", "AWS_REGION", "", "https://data.s3.us-east-1.amazonaws.com/", true},
    {"s3://data/a", "AWS_REGION", "eu-west-1", "https://data.s3.eu-west-1.amazonaws.com/", true},
    {"s3://data", "AWS_REGION", "cn-north-1", "https://data.s3.cn-north-1.amazonaws.com.cn/", true},
    {"s3://my.data/a", "AWS_REGION", "", "https://s3.us-east-1.amazonaws.com/", false},
    {"s3://data/a", "S3_ENDPOINT", "Store.test:443", "https://store.test/", false},
    {"gs://data/a", "S3_ENDPOINT", "store.test", "https://storage.googleapis.com/", false},
};

START_TEST(finds_the_endpoint_of_a_bucket) {
    ck_assert_int_eq(clearenv(), 0);
    ck_assert_int_eq(setenv(buckets[_i].variable, buckets[_i].value, 1), 0);
    HR_AUTO(hr_memory) *memory = NULL;
    hr_remote *remote;
    ASSERT_OK(hr_memory_new(HR_MIB, &memory));
    ASSERT_OK(hr_remote_new(false, &remote));
    HR_SCOPED(hr_resource) object = {0};
    ASSERT_OK(hr_resource_at(remote, &(hr_fs_terms){.memory = memory}, buckets[_i].url, &object));
    hr_remote_unref(remote);

    HR_SCOPED(hr_account) account = {0};
    ASSERT_OK((object.service == HR_S3 ? hr_aws_account : hr_google_account)(&object, &account));
    ck_assert_str_eq(account.endpoint.name, buckets[_i].endpoint);
    ck_assert(account.has_bucket_in_host == buckets[_i].has_bucket_in_host);
    ck_assert(!account.credentials.key_id && !account.credentials.token);
}
END_TEST

static const struct {
    const char *text;
    bool is_refused;
} addresses[] = {
    {"169.254.169.254", true},
    {"169.254.170.2", true},
    {"100.100.100.200", true},
    {"::ffff:169.254.169.254", true},
    {"fd00:ec2::254", true},
    {"fd20:ce::254", true},
    {"fe80::1", true},
    {"127.0.0.1", false},
    {"169.253.0.1", false},
    {"::ffff:10.0.0.1", false},
    {"::1", false},
    {"fd00::1", false},
};

START_TEST(knows_the_addresses_of_metadata_services) {
    struct sockaddr_in four = {.sin_family = AF_INET};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6};
    bool is_four = inet_pton(AF_INET, addresses[_i].text, &four.sin_addr) == 1;
    ck_assert(is_four || inet_pton(AF_INET6, addresses[_i].text, &six.sin6_addr) == 1);
    const struct sockaddr *address = is_four ? (void *)&four : (void *)&six;
    ck_assert(hr_is_metadata_address(address) == addresses[_i].is_refused);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, finds_the_endpoint_of_a_bucket, 0, HR_COUNT_OF(buckets));
    tcase_add_loop_test(tests, knows_the_addresses_of_metadata_services, 0, HR_COUNT_OF(addresses));
}
