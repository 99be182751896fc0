#include "common/base/alloc.h"
#include "common/base/macros.h"
#include "common/random/philox.h"
#include "common/wire/message.h"
#include "common/wire/text_format.h"
#include "proto/config.pb-c.h"
#include "proto/graph.pb-c.h"
#include "tests/testing.h"

#define ATTR (&tf__attr_value__descriptor)
#define CONFIG (&tf__dispatcher_config__descriptor)
#define TENSOR (&tf__tensor_proto__descriptor)

typedef struct {
    const ProtobufCMessageDescriptor *type;
    const char *text, *expected;
} example;

static const example valid[] = {
    {CONFIG, "", ""},
    {CONFIG, "\xef\xbb\xbf# a note\r\nport : 0x10 ; # why\r\nfault_tolerant_mode:True,",
     "port: 16\nfault_tolerant_mode: true\n"},
    {CONFIG, "port: 0 work_dir: ''", ""},
    {CONFIG, "port: -9223372036854775808 job_gc_timeout_ms: 017",
     "port: -9223372036854775808\njob_gc_timeout_ms: 15\n"},
    {CONFIG, "work_dir: 'a#\"' \n \"\\x41\\101\\n\\\\\\u00e9\\ud83d\\ude00\"",
     "work_dir: \"a#\\\"AA\\n\\\\\\303\\251\\360\\237\\230\\200\"\n"},
    {CONFIG, "data_root: ['a', 'b'] data_root: [] data_root: 'c'",
     "data_root: \"a\"\ndata_root: \"b\"\ndata_root: \"c\"\n"},
    {CONFIG, "deployment_mode: DEPLOYMENT_MODE_REMOTE on_worker_loss: reissue compression: 9",
     "deployment_mode: DEPLOYMENT_MODE_REMOTE\non_worker_loss: ON_WORKER_LOSS_REISSUE\n"
     "compression: 9\n"},
    {ATTR, "i: 0", "i: 0\n"},
    {ATTR, "s: '\\0\\377'", "s: \"\\000\\377\"\n"},
    {ATTR, "list: <f: [0.1f, -1e+3, -inf, 16777216] shape [{}, {dim {size: -1}}]>",
     "list {\n  f: 0.1\n  f: -1000\n  f: -inf\n  f: 16777216\n  shape {\n  }\n"
     "  shape {\n    dim {\n      size: -1\n    }\n  }\n}\n"},
    {TENSOR, "double_val: 0.30000000000000004 int_val: -2147483648 uint64_val: 0xffffffffffffffff",
     "double_val: 0.30000000000000004\nint_val: -2147483648\nuint64_val: 18446744073709551615\n"},
};

static void assert_prints_as(const example *each, const char *text) {
    HR_AUTO_MESSAGE void *message = NULL;
    ASSERT_OK(hr_text_format_parse(each->type, hr_string_of(text), &message));
    HR_SCOPED(hr_text) printed = {0};
    hr_text_format_print(message, &printed);
    ck_assert_str_eq(hr_text_chars(&printed), each->expected);
}

START_TEST(reads_what_people_write_and_what_it_prints) {
    for (const example *each = valid; each < valid + HR_COUNT_OF(valid); each++) {
        assert_prints_as(each, each->text);
        assert_prints_as(each, each->expected);
    }
}
END_TEST

START_TEST(says_where_and_why_it_cannot) {
    static const example invalid[] = {
        {CONFIG, "port: 1\n\nprot: 2", "line 3: DispatcherConfig has no field 'prot'"},
        {CONFIG, "port = 1", "line 1: port: expected ':', but found '='"},
        {CONFIG, "port:", "expected a whole number, but the text ends"},
        {CONFIG, "port: 1.5", "expected a whole number, but found '1.5'"},
        {CONFIG, "port: [1]", "expected a whole number"},
        {CONFIG, "port: --1", "expected a whole number"},
        {CONFIG, "port: 9223372036854775808", "out of range"},
        {CONFIG, "port: 1 port: 2", "port is given twice"},
        {CONFIG, "work_dir: /data", "expected a string in quotes, but found '/data'"},
        {CONFIG, "work_dir: “a”", "not ASCII"},
        {CONFIG, "work_dir: 'a\nport: 1", "line 1: work_dir: a string lacks its closing quote"},
        {CONFIG, "work_dir: 'C:\\data'", "\\d is not an escape"},
        {CONFIG, "work_dir: 'a\\0b'", "cannot hold a NUL"},
        {CONFIG, "work_dir: '\\400'", "more than a byte"},
        {CONFIG, "work_dir: '\\ud800'", "not a character"},
        {CONFIG, "work_dir: '\\u12'", "too few digits"},
        {CONFIG, "data_root: ['a' port: 1", "expected ',' or ']'"},
        {CONFIG, "fault_tolerant_mode: maybe", "expected true or false"},
        {CONFIG, "compression: zip", "WIRE_COMPRESSION_NONE or WIRE_COMPRESSION_SNAPPY"},
        {CONFIG, "{\"port\": 1}", "expected the name of a field"},
        {ATTR, "i: 1 b: true", "b cannot be given along with i"},
        {ATTR, "list { i: 1", "the text ends"},
        {ATTR, "list { i: 1 >", "but found '>'"},
        {ATTR, "f: 1x", "expected a number"},
        {TENSOR, "int_val: 2147483648", "out of range"},
        {TENSOR, "uint32_val: -1", "out of range"},
    };
    for (const example *each = invalid; each < invalid + HR_COUNT_OF(invalid); each++) {
        void *message;
        ASSERT_FAILS(hr_text_format_parse(each->type, hr_string_of(each->text), &message),
                     HR_INVALID_ARGUMENT, each->expected);
    }
}
END_TEST

START_TEST(bounds_the_depth) {
    ProtobufCMessageDescriptor doll = {.n_fields = 1};
    doll.fields = &(ProtobufCFieldDescriptor){
        .name = "inner", .id = 1, .type = PROTOBUF_C_TYPE_MESSAGE, .descriptor = &doll};
    HR_SCOPED(hr_text) text = {0};
    for (int i = 0; i < 100000; i++)
        hr_text_printf(&text, "inner {");
    void *message;
    ASSERT_FAILS(hr_text_format_parse(&doll, (hr_string){text.data, text.size}, &message),
                 HR_INVALID_ARGUMENT, "nest more than");
}
END_TEST

/* The copies are of the exact size, so that a sanitizer sees any read past the end. */
START_TEST(survives_damaged_text) {
    hr_random_stream random = {.philox = hr_philox_seeded(3, 4)};
    for (int round = 0; round < 5000; round++) {
        const example *each = &valid[1 + hr_random_next(&random) % (HR_COUNT_OF(valid) - 1)];
        size_t size = 1 + hr_random_next(&random) % strlen(each->text);
        HR_AUTO_FREE void *damaged = NULL;
        ASSERT_OK(hr_memdup(each->text, size, &damaged));
        ((char *)damaged)[hr_random_next(&random) % size] = (char)hr_random_next(&random);
        HR_AUTO_MESSAGE void *message = NULL;
        hr_status status = hr_text_format_parse(each->type, (hr_string){damaged, size}, &message);
        ck_assert(status ? hr_status_code(status) == HR_INVALID_ARGUMENT : message != NULL);
        hr_status_free(status);
    }
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, reads_what_people_write_and_what_it_prints);
    tcase_add_test(tests, says_where_and_why_it_cannot);
    tcase_add_test(tests, bounds_the_depth);
    tcase_add_test(tests, survives_damaged_text);
}
