/* headrace ops: lists the ops that run natively, from their tables. */
#include <stdio.h>

#include "cli/commands.h"
#include "common/daemon/daemon.h"
#include "common/log/log.h"
#include "device/cpu/kernels/families.h"
#include "device/cpu/signature.h"
#include "worker/datasets/families.h"
#include "worker/rewrite/sharding.h"

enum {
    PAGE_WIDTH = 100
};

static const char help[] = "Usage: headrace ops [--json | --markdown]\n"
                           "\n"
                           "Lists the TensorFlow ops that run natively, one on each line.\n";

static const char introduction[] =
    "# Native ops\n"
    "\n"
    "These run without TensorFlow. For any other op, see [the fallback](fallback.md); for where "
    "results\ndiffer, see [the table of ops](tensorflow.md#ops). `headrace ops --markdown` writes "
    "this page.\n";

typedef HR_VECTOR(const char *) name_list;

static void name_list_clear(name_list *names) {
    free(names->items);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static hr_status add_families(const hr_op_def *const *families, name_list *names) {
    for (; *families; families++)
        for (const hr_op_def *op = *families; op->name; op++)
            if (!hr_streq(op->name, HR_WORKER_SHARD_OP))
                HR_TRY(HR_VECTOR_PUSH(names, op->name));
    return HR_OK;
}

static hr_status list_ops(name_list *names) {
    const hr_op_def *builtin;
    for (size_t i = 0; (builtin = hr_builtin_op_at(i)); i++)
        HR_TRY(HR_VECTOR_PUSH(names, builtin->name));
    HR_TRY(add_families(hr_cpu_op_families, names));
    HR_TRY(add_families(hr_dataset_op_families, names));
    if (names->items)
        qsort(names->items, names->count, sizeof *names->items, compare_names);
    return HR_OK;
}

/* A paragraph for each first letter, so that a new op changes few lines. */
static void print_section(const name_list *names, const char *title, bool of_datasets) {
    printf("\n## %s", title);
    char letter = 0;
    size_t column = 0;
    HR_FOR_EACH (name, names) {
        if ((strstr(*name, "Dataset") != NULL) != of_datasets)
            continue;
        size_t width = strlen(*name) + strlen(" ``");
        bool fits = **name == letter && column + width <= PAGE_WIDTH;
        printf("%s`%s`", fits ? " " : **name == letter ? "\n" : "\n\n", *name);
        column = (fits ? column : 0) + width;
        letter = **name;
    }
    putchar('\n');
}

static void print_markdown(const name_list *names) {
    fputs(introduction, stdout);
    print_section(names, "Datasets", true);
    print_section(names, "Tensors", false);
}

static void print_json(const name_list *names) {
    HR_FOR_EACH (name, names)
        printf("%s\n  \"%s\"", name == names->items ? "[" : ",", *name);
    puts("\n]");
}

static void print_lines(const name_list *names) {
    HR_FOR_EACH (name, names)
        puts(*name);
}

int hr_ops_main(char *const *arguments) {
    const char *flag = arguments[0] ? arguments[0] : "";
    if (hr_streq(flag, "--help") || hr_streq(flag, "-h")) {
        fputs(help, stdout);
        return EXIT_SUCCESS;
    }
    void (*print)(const name_list *names) = hr_streq(flag, "--json")       ? print_json
                                            : hr_streq(flag, "--markdown") ? print_markdown
                                                                           : print_lines;
    if (arguments[0] && (print == print_lines || arguments[1])) {
        hr_log(HR_LOG_ERROR, "it takes --json, --markdown or nothing; see --help");
        return HR_EXIT_USAGE;
    }
    HR_SCOPED(name_list) names = {0};
    hr_status status = list_ops(&names);
    if (status) {
        hr_log_failure(status, "cannot list the ops");
        return EXIT_FAILURE;
    }
    print(&names);
    return EXIT_SUCCESS;
}
