#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/cleanup.h"
#include "common/base/macros.h"
#include "common/config/command_line.h"
#include "common/system/limits.h"
#include "common/wire/text_format.h"
#include "tests/testing.h"

#define ARGUMENTS(...) ((char *[]){__VA_ARGS__, NULL})

static void assert_holds(const void *config, const char *expected) {
    HR_SCOPED(hr_text) text = {0};
    hr_text_format_print(config, &text);
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '\n' || text.data[i] == '"')
            text.data[i] = text.data[i] == '"' ? '\'' : ' ';
    ck_assert_str_eq(hr_text_chars(&text), expected);
}

static void assert_gives(hr_roles role, char *const *arguments, const char *expected) {
    HR_SCOPED(hr_command_line) line = {0};
    ASSERT_OK(hr_command_line_parse(role, arguments, &line));
    assert_holds(role == HR_WORKER_ROLE ? (void *)line.worker : line.dispatcher, expected);
}

static hr_status parse_line(hr_roles program, char *const *arguments) {
    HR_SCOPED(hr_command_line) line = {0};
    return hr_command_line_parse(program, arguments, &line);
}

/* Lasts for the process. */
static void write_config(const char *text, char path[static 32]) {
    int fd = memfd_create("config", 0);
    ck_assert_int_eq(write(fd, text, strlen(text)), strlen(text));
    snprintf(path, 32, "/proc/self/fd/%d", fd);
}

START_TEST(every_field_has_one_setting) {
    for (hr_roles role = HR_DISPATCHER_ROLE; role <= HR_WORKER_ROLE; role++) {
        const ProtobufCMessageDescriptor *type = hr_role_config_type(role);
        for (unsigned i = 0; i < type->n_fields; i++) {
            int rows = 0;
            for (const hr_setting *setting = hr_settings; setting->name; setting++)
                rows +=
                    setting->roles & role && hr_setting_field(setting, role) == type->fields + i;
            ck_assert_msg(rows == 1, "%s has %d settings", type->fields[i].name, rows);
        }
        for (const hr_setting *setting = hr_settings; setting->name; setting++)
            ck_assert(!(setting->roles & role) || hr_setting_field(setting, role) ||
                      hr_streq(setting->name, "config"));
    }
}
END_TEST

START_TEST(fills_in_defaults) {
    HR_AUTO_MESSAGE Tf__DispatcherConfig *dispatcher = NULL;
    ASSERT_OK(hr_dispatcher_config_load((hr_string){0}, &dispatcher));
    assert_holds(dispatcher, "protocol: 'grpc' job_gc_check_interval_ms: 600000 "
                             "job_gc_timeout_ms: 300000 client_timeout_ms: 300000 "
                             "worker_max_concurrent_snapshots: 3 storage_stall_ms: 10000 "
                             "storage_retry_ms: 60000 ");

    HR_AUTO_MESSAGE Tf__WorkerConfig *worker = NULL, *undrained = NULL;
    ASSERT_OK(hr_worker_config_load(hr_string_of("dispatcher_address: 'grpc://a:1'"), &worker));
    ck_assert_str_eq(worker->dispatcher_address, "a:1");
    ck_assert_str_eq(worker->worker_address, "");
    ck_assert_int_eq(worker->heartbeat_interval_ms, 1000);
    ck_assert_int_eq(worker->drain_timeout_ms, 25000);
    ck_assert_int_eq(worker->cross_trainer_cache_size_bytes, 10 * HR_GIB);
    ck_assert_int_eq(worker->threads, hr_process_limits().cpus);
    ck_assert_int_eq(worker->memory_limit, hr_process_limits().memory / 4 * 3);

    ASSERT_OK(hr_worker_config_load(hr_string_of("dispatcher_address: 'a:1' drain_timeout_ms: 0"),
                                    &undrained));
    ck_assert_int_eq(undrained->drain_timeout_ms, 0);
}
END_TEST

START_TEST(tells_the_formats_apart) {
    static const char *const cases[][2] = {
        {"\x08\x01", "port: 1 "},
        {" \x01", "fault_tolerant_mode: true "},
        {"(A", "job_gc_check_interval_ms: 65 "},
        {":\nworker:123", "worker_addresses: 'worker:123' "},
        {"\x08\x01\xf8\x01\x05", "port: 1 "}, /* with a field of some later TensorFlow */
        {"port:1", "port: 1 "},
        {" \n", ""},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        HR_AUTO_MESSAGE void *config = NULL;
        ASSERT_OK(hr_config_parse(HR_DISPATCHER_ROLE, hr_string_of(cases[i][0]), &config));
        assert_holds(config, cases[i][1]);
    }
}
END_TEST

START_TEST(refuses_bad_dispatcher_configs) {
    static const char *const cases[][2] = {
        {"pxhx", "no field 'pxhx'"}, /* would also be two unknown fields */
        {"\x1a\x05/a", "cannot parse it as a serialised DispatcherConfig"},
        {"\xff\xfep", "UTF-16"},
        {"port: 65536", "port (--port): can be at most 65535"},
        {"client_timeout_ms: -1", "cannot be negative"},
        {"protocol: 'http'", "can only be 'grpc'"},
        {"deployment_mode: 9", "has no value 9"},
        {"fault_tolerant_mode: true", "--work-dir"},
        {"bind: '0.0.0.0'", "--data-root"},
        {"bind: '::' data_root: ''", "empty item"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        Tf__DispatcherConfig *config;
        ASSERT_FAILS(hr_dispatcher_config_load(hr_string_of(cases[i][0]), &config),
                     HR_INVALID_ARGUMENT, cases[i][1]);
    }
}
END_TEST

START_TEST(refuses_bad_worker_configs) {
    static const char *const cases[][2] = {
        {"", "--dispatcher-address"},
        {"dispatcher_address: 'host'", "host:port"},
        {"dispatcher_address: 'http://host:1'", "another scheme"},
        {"dispatcher_address: 'a:1' worker_tags: ['x', '']", "Worker tags cannot be empty."},
        {"dispatcher_address: 'a:1' data_transfer_protocol: 'shm'", "can only be 'grpc'"},
        {"dispatcher_address: 'a:1' drain_timeout_ms: -5", "cannot be negative"},
        {"dispatcher_address: 'a:1' bind: '203.0.113.7'", "--data-root"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        Tf__WorkerConfig *config;
        ASSERT_FAILS(hr_worker_config_load(hr_string_of(cases[i][0]), &config), HR_INVALID_ARGUMENT,
                     cases[i][1]);
    }
}
END_TEST

START_TEST(reads_every_form_of_flag) {
    assert_gives(HR_DISPATCHER_ROLE,
                 ARGUMENTS("--port", "9", "--port=7", "--fault-tolerant-mode", "--work_dir", "/a=b",
                           "--job-gc-timeout-ms", "-1", "--gc-dynamic-sharding-jobs", "false"),
                 "port: 7 work_dir: '/a=b' fault_tolerant_mode: true job_gc_timeout_ms: -1 ");
    assert_gives(HR_DISPATCHER_ROLE,
                 ARGUMENTS("--port=0", "--deployment-mode", "remote", "--on-worker-loss=REISSUE",
                           "--compression", "snappy", "--compression", "none", "--data-root",
                           "/a, /b", "--data-root=/c", "--fault-tolerant-mode=false"),
                 "deployment_mode: DEPLOYMENT_MODE_REMOTE data_root: '/a' data_root: '/b' "
                 "data_root: '/c' on_worker_loss: ON_WORKER_LOSS_REISSUE ");
}
END_TEST

START_TEST(reads_sizes) {
    static const struct {
        char *text;
        int64_t size;
    } cases[] = {{"12", 12},         {"512MiB", 512 * HR_MIB}, {"2G", 2 * HR_GIB},
                 {"1.5gi", 3 << 29}, {"3 MB", 3000000},        {"7b", 7}};
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        HR_SCOPED(hr_command_line) line = {0};
        ASSERT_OK(hr_command_line_parse(HR_WORKER_ROLE, ARGUMENTS("--memory-limit", cases[i].text),
                                        &line));
        ck_assert_int_eq(line.worker->memory_limit, cases[i].size);
    }
    char *const wrong[] = {"", "G", "-1", "1.5", "1,5G", "2X", "1e3", "0x10", "nan", "9999999P"};
    for (size_t i = 0; i < HR_COUNT_OF(wrong); i++)
        ASSERT_FAILS(parse_line(HR_WORKER_ROLE, ARGUMENTS("--memory-limit", wrong[i])),
                     HR_INVALID_ARGUMENT, "--memory-limit");
}
END_TEST

START_TEST(a_flag_beats_a_variable_which_beats_the_file) {
    char path[32];
    write_config("port: 1 protocol: 'file' work_dir: 'file' fault_tolerant_mode: true "
                 "worker_addresses: 'file' data_root: 'file'",
                 path);
    setenv("HEADRACE_PORT", "2", 1);
    setenv("HEADRACE_WORK_DIR", "variable", 1);
    setenv("HEADRACE_FAULT_TOLERANT_MODE", "0", 1);
    setenv("HEADRACE_DATA_ROOT", "variable", 1);
    assert_gives(HR_DISPATCHER_ROLE,
                 ARGUMENTS("--port", "0", "--data-root", "flag", "--config", path),
                 "protocol: 'file' work_dir: 'variable' worker_addresses: 'file' "
                 "data_root: 'flag' ");
}
END_TEST

START_TEST(the_usual_ports_need_neither_a_port_nor_a_config) {
    setenv("HEADRACE_PORT", "tcp://10.0.0.1:5050", 1);
    setenv("HEADRACE_WORKER_PORT", "tcp://10.0.0.1:5051", 1);
    setenv("HEADRACE_SERVICE_HOST", "10.0.0.1", 1);
    setenv("HEADRACE_THREADS", "", 1);
    assert_gives(HR_DISPATCHER_ROLE, ARGUMENTS(NULL), "port: 5050 ");
    assert_gives(HR_WORKER_ROLE, ARGUMENTS(NULL), "port: 5051 ");
    assert_gives(HR_WORKER_ROLE, ARGUMENTS("--config", "/dev/null"), "");

    HR_SCOPED(hr_command_line) both = {0};
    ASSERT_OK(hr_command_line_parse(HR_BOTH_ROLES, ARGUMENTS(NULL), &both));
    assert_holds(both.dispatcher, "port: 5050 ");
    assert_holds(both.worker, "");
}
END_TEST

START_TEST(a_program_with_both_roles_shares_out_its_flags) {
    HR_SCOPED(hr_command_line) both = {0};
    ASSERT_OK(hr_command_line_parse(HR_BOTH_ROLES,
                                    ARGUMENTS("--port=1", "--worker-port=2", "--port-file=f",
                                              "--data-root=/d", "--threads=3", "--work-dir=/w"),
                                    &both));
    assert_holds(both.dispatcher, "port: 1 work_dir: '/w' data_root: '/d' port_file: 'f' ");
    assert_holds(both.worker, "port: 2 data_root: '/d' threads: 3 ");
    ASSERT_FAILS(parse_line(HR_BOTH_ROLES, ARGUMENTS("--dispatcher-address=a:1")),
                 HR_INVALID_ARGUMENT, "unknown flag");
}
END_TEST

/* Every test runs in a process of its own, and starts without variables. */
static void forget_variables(void) {
    clearenv();
}

void hr_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, forget_variables, NULL);
    tcase_add_test(tests, every_field_has_one_setting);
    tcase_add_test(tests, fills_in_defaults);
    tcase_add_test(tests, tells_the_formats_apart);
    tcase_add_test(tests, refuses_bad_dispatcher_configs);
    tcase_add_test(tests, refuses_bad_worker_configs);
    tcase_add_test(tests, reads_every_form_of_flag);
    tcase_add_test(tests, reads_sizes);
    tcase_add_test(tests, a_flag_beats_a_variable_which_beats_the_file);
    tcase_add_test(tests, the_usual_ports_need_neither_a_port_nor_a_config);
    tcase_add_test(tests, a_program_with_both_roles_shares_out_its_flags);
}
