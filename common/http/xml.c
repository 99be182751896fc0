#include "common/http/xml.h"

#include <expat.h>
#include <limits.h>

#include "common/base/alloc.h"
#include "common/base/macros.h"
#include "common/base/trim.h"

typedef struct {
    XML_Parser parser;
    hr_xml_visitor *visit;
    void *context;
    hr_text path, text;
    hr_status failure;
} walk;

static void begin_element(void *argument, const char *name, HR_UNUSED const char **attributes) {
    walk *self = argument;
    hr_text_printf(&self->path, "/%s", name);
    self->text.size = 0;
}

static void add_text(void *argument, const char *text, int size) {
    hr_text_append(&((walk *)argument)->text, text, (size_t)size);
}

static hr_status visit_element(walk *self, const char *name) {
    hr_text_append(&self->text, "", 1);
    HR_TRY(hr_text_status(&self->path));
    HR_TRY(hr_text_status(&self->text));
    HR_TRY(self->visit(self->context, hr_text_chars(&self->path) + 1, self->text.data));
    self->text.size = 0;
    self->path.size -= 1 + strlen(name);
    self->path.data[self->path.size] = '\0';
    return HR_OK;
}

static void end_element(void *argument, const char *name) {
    walk *self = argument;
    if (!self->failure)
        self->failure = visit_element(self, name);
    if (self->failure)
        XML_StopParser(self->parser, false);
}

hr_status hr_xml_walk(hr_string document, hr_xml_visitor *visit, void *context) {
    /* S3 sends spaces while it works, to keep the connection open. */
    document = hr_string_trim(document);
    walk self = {.parser = XML_ParserCreate(NULL), .visit = visit, .context = context};
    if (!self.parser)
        return hr_out_of_memory();
    XML_SetUserData(self.parser, &self);
    XML_SetElementHandler(self.parser, begin_element, end_element);
    XML_SetCharacterDataHandler(self.parser, add_text);
    int size = (int)HR_MIN(document.size, INT_MAX);
    if (XML_Parse(self.parser, document.data, size, true) != XML_STATUS_OK && !self.failure)
        self.failure = hr_error(HR_DATA_LOSS, "the reply is not XML: %s",
                                XML_ErrorString(XML_GetErrorCode(self.parser)));
    XML_ParserFree(self.parser);
    hr_text_clear(&self.path);
    hr_text_clear(&self.text);
    return self.failure;
}

typedef struct {
    const char *name;
    char *found;
} search;

static hr_status keep_first(void *context, const char *path, char *text) {
    search *self = context;
    size_t size = strlen(path), wanted = strlen(self->name);
    bool matches = size >= wanted && hr_streq(path + size - wanted, self->name) &&
                   (size == wanted || path[size - wanted - 1] == '/');
    return matches && *text && !self->found ? hr_strdup(text, &self->found) : HR_OK;
}

char *hr_xml_find(hr_string document, const char *name) {
    search self = {.name = name};
    hr_status_free(hr_xml_walk(document, keep_first, &self));
    return self.found;
}
