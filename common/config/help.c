#include "common/config/help.h"

#include "common/base/cleanup.h"
#include "common/config/value.h"

enum {
    WIDTH = 80,
    INDENT = 6
};

static void print_usage(const hr_setting *setting, hr_roles program, const char *bar,
                        hr_text *text) {
    hr_text_printf(text, "%s", hr_flag_of(hr_setting_name(setting, program)).text);
    const ProtobufCFieldDescriptor *field = hr_setting_any_field(setting);
    if (setting->operand) {
        hr_text_printf(text, " %s", setting->operand);
    } else if (field->type == PROTOBUF_C_TYPE_ENUM) {
        hr_text_printf(text, " ");
        hr_value_list_choices(field->descriptor, bar, text);
    }
}

static void print_default(const hr_setting *setting, hr_roles program, hr_text *text) {
    const char *flag_default = hr_setting_flag_default(setting, program);
    if (flag_default)
        hr_text_printf(text, "%s, or 0 with a config file", flag_default);
    else if (setting->fallback_note || setting->fallback)
        hr_text_printf(text, "%s",
                       setting->fallback_note ? setting->fallback_note : setting->fallback);
    else if (setting->without_config)
        hr_text_printf(text, "0");
    else if (!setting->operand)
        hr_text_printf(text, "false");
}

static void print_wrapped(const char *words, hr_text *text) {
    for (size_t column = 0; *words; words += strspn(words, " ")) {
        size_t length = strcspn(words, " ");
        if (column == 0 || column + 1 + length > WIDTH) {
            hr_text_printf(text, "\n%*s", INDENT - 1, "");
            column = INDENT - 1;
        }
        hr_text_printf(text, " %.*s", (int)length, words);
        column += 1 + length;
        words += length;
    }
}

void hr_settings_print_help(hr_roles program, hr_text *text) {
    for (const hr_setting *setting = hr_settings; setting->name; setting++) {
        if (!hr_setting_name(setting, program))
            continue;
        HR_SCOPED(hr_text) fallback = {0}, paragraph = {0};
        print_default(setting, program, &fallback);
        hr_text_printf(&paragraph, "%s", setting->meaning);
        if (fallback.size > 0)
            hr_text_printf(&paragraph, " Default: %s.", fallback.data);
        hr_text_printf(text, "  ");
        print_usage(setting, program, "|", text);
        print_wrapped(hr_text_chars(&paragraph), text);
        hr_text_printf(text, "\n");
    }
    hr_text_printf(
        text, "  --help\n"
              "      Prints this text; --help=markdown prints the settings as a table.\n"
              "  --version\n"
              "      Prints the version.\n\n"
              "Each setting is also a variable (HEADRACE_DATA_ROOT) and a field of the config\n"
              "(data_root). A flag beats a variable, which beats the file.\n");
}

void hr_settings_print_markdown(hr_roles program, hr_text *text) {
    hr_text_printf(text, "| Flag | Default | Meaning |\n|---|---|---|\n");
    for (const hr_setting *setting = hr_settings; setting->name; setting++) {
        if (!hr_setting_name(setting, program))
            continue;
        hr_text_printf(text, "| `");
        print_usage(setting, program, "\\|", text);
        hr_text_printf(text, "` | ");
        print_default(setting, program, text);
        hr_text_printf(text, " | %s |\n", setting->meaning);
    }
}
